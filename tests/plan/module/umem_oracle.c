// SPDX-License-Identifier: MIT
/* For the test guest only: pins a user range as a NIC's driver does, and tells the page size. */
#include <linux/dma-mapping.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/uaccess.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

#include "umem_oracle.h"

static int pci_slot = -1;
module_param(pci_slot, int, 0);
MODULE_PARM_DESC(pci_slot, "map as the device in this slot of bus 0, and not directly");

/* ib_umem_get() looks at nothing but its dma_device. */
static struct ib_device nic;
static struct pci_dev *pci;

static void unpin(struct file *file, struct ib_umem *next)
{
	ib_umem_release(xchg(&file->private_data, next));
}

static long oracle_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct umem_oracle_request request;
	struct ib_umem *umem;

	if (command != UMEM_ORACLE_PIN)
		return -ENOTTY;
	if (copy_from_user(&request, (void __user *)arg, sizeof(request)))
		return -EFAULT;
	umem = ib_umem_get(&nic, request.addr, request.length,
			   request.writable ? IB_ACCESS_LOCAL_WRITE : 0);
	if (IS_ERR(umem))
		return PTR_ERR(umem);
	request.page_size = ib_umem_find_best_pgsz(umem, request.page_sizes, request.iova);
	request.block_count =
		request.page_size ? ib_umem_num_dma_blocks(umem, request.page_size) : 0;
	/* Release counts pages from the iova, and ours need not be one that uverbs would allow. */
	umem->iova = request.addr;
	unpin(file, umem);
	return copy_to_user((void __user *)arg, &request, sizeof(request)) ? -EFAULT : 0;
}

static int oracle_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	return 0;
}

static int oracle_release(struct inode *inode, struct file *file)
{
	unpin(file, NULL);
	return 0;
}

static const struct file_operations oracle_operations = {
	.owner = THIS_MODULE,
	.open = oracle_open,
	.release = oracle_release,
	.unlocked_ioctl = oracle_ioctl,
};

static struct miscdevice oracle = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "umem_oracle",
	.fops = &oracle_operations,
};

static void oracle_exit(void)
{
	misc_deregister(&oracle);
	pci_dev_put(pci);
}

static int __init oracle_init(void)
{
	int err = misc_register(&oracle);

	if (err)
		return err;
	nic.dma_device = oracle.this_device;
	if (pci_slot >= 0) {
		pci = pci_get_domain_bus_and_slot(0, 0, PCI_DEVFN(pci_slot, 0));
		nic.dma_device = pci ? &pci->dev : NULL;
	}
	err = nic.dma_device ? dma_coerce_mask_and_coherent(nic.dma_device, DMA_BIT_MASK(64)) :
			       -ENODEV;
	if (err)
		oracle_exit();
	return err;
}

module_init(oracle_init);
module_exit(oracle_exit);
MODULE_DESCRIPTION("Tells tests what ib_umem_find_best_pgsz() chooses");
MODULE_LICENSE("Dual MIT/GPL");
