// SPDX-License-Identifier: MIT
#include "shim/wire/udp.h"

#include <netinet/udp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include <linux/errqueue.h>
#include <linux/sock_diag.h>

#include "report/state/live.h"
#include "shim/base/lock.h"
#include "shim/base/loop.h"
#include "shim/fabric/fabric.h"
#include "shim/fabric/network.h"
#include "shim/wire/bind.h"
#include "util/mix.h"
#include "util/unscanned.h"
#include "util/untraced.h"

#define BUFFER_SIZE (64 << 10)
/* Then timers and the program's commands get their turn. */
#define MOST_AT_ONCE 32
#define MOST_TO_AN_ACK 8
#define ROOM_PATIENCE_MS 20
#define ARP_PATIENCE (3 * SEC)

/* So many polls, none far from the last, show a program that spins. */
#define SPINNING_POLLS 64
#define POLL_GAP (200 * USEC)
/* After so many in vain, the core may be of more use to another thread, such as the peer's. */
#define POLLS_TO_A_YIELD 64
/* This is how late a packet is at worst when it stops. */
#define POLLER_CHECK_PAUSE MSEC
/* After one has been late, the progress thread keeps the socket for this long. */
#define POLLER_PENALTY (50 * MSEC)

union address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

struct message {
	struct msghdr header;
	struct iovec bytes;
	union address address;
	_Alignas(struct cmsghdr) char control[256];
};

/* The control lock guards changes. */
static struct source port;
static const struct udp_receiver *receiver;
static uint8_t *buffer;
static uint32_t capacity;
/* While the timer is set, packets wake no thread, and are left to the program's polls. */
static struct timer poller_timer;
/* Polls read and write these with no lock. A count that two threads spoil does no harm. */
static struct {
	_Atomic(uint32_t) streak, in_vain;
	/* The second is NEVER while polls have the socket. */
	_Atomic(uint64_t) polled_at, barred_until;
} poller;

int udp_socket(void)
{
	return own_fd_get(&port.fd);
}

static uint64_t hash_of(const struct in6_addr *address)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < ARRAY_SIZE(address->s6_addr32); i++)
		hash = vg_mix(hash ^ address->s6_addr32[i]);
	return hash;
}

static struct shared_trouble *trouble_at(uint64_t hash)
{
	return &fabric->troubles[hash % FABRIC_TROUBLES];
}

/* The kernel tells any one of the sockets that share the port, so the fabric keeps it. */
static void note_trouble(const struct in6_addr *address, int error, uint32_t mtu)
{
	struct shared_trouble *trouble = trouble_at(hash_of(address));

	trouble->at = 0;
	trouble->address_hash = hash_of(address);
	trouble->error = error;
	trouble->mtu = mtu;
	trouble->at = clock_now();
}

struct udp_trouble udp_trouble(const struct in6_addr *address, uint64_t since)
{
	const struct shared_trouble *kept = trouble_at(hash_of(address));
	uint64_t at = kept->at;
	struct udp_trouble trouble = { kept->error, kept->mtu };

	if (at > since && kept->address_hash == hash_of(address) && kept->at == at)
		return trouble;
	/* A socket that is bound to an interface is not told that ARP has failed. */
	if (IN6_IS_ADDR_V4MAPPED(address) && clock_now() - since > ARP_PATIENCE &&
	    network_lacks_neighbour(address))
		return (struct udp_trouble){ EHOSTUNREACH };
	return (struct udp_trouble){};
}

static void message_init(struct message *message, void *bytes, size_t size)
{
	message->bytes = (struct iovec){ bytes, size };
	message->header = (struct msghdr){
		.msg_name = &message->address,
		.msg_namelen = sizeof(message->address),
		.msg_iov = &message->bytes,
		.msg_iovlen = 1,
		.msg_control = message->control,
		.msg_controllen = sizeof(message->control),
	};
}

static bool read_control(struct message *message, int level, int type, void *value, size_t size)
{
	struct msghdr *header = &message->header;

	for (struct cmsghdr *it = CMSG_FIRSTHDR(header); it; it = CMSG_NXTHDR(header, it))
		if (it->cmsg_level == level && it->cmsg_type == type)
			return memcpy(value, CMSG_DATA(it), size);
	return false;
}

static void add_control(struct message *message, int level, int type, const void *value,
			size_t size)
{
	void *place =
		memset(message->control + message->header.msg_controllen, 0, CMSG_SPACE(size));
	struct cmsghdr *added = place;

	*added = (struct cmsghdr){ CMSG_LEN(size), level, type };
	memcpy(CMSG_DATA(added), value, size);
	message->header.msg_controllen += CMSG_SPACE(size);
}

static void address_message(struct message *message, const struct envelope *envelope)
{
	const struct path *path = &envelope->path;
	struct in_pktinfo ipv4 = { .ipi_spec_dst = { path->sgid.s6_addr32[3] } };
	struct in6_pktinfo ipv6 = { path->sgid };
	int traffic_class = envelope->traffic_class;
	in_port_t to = htons(network_port());

	message->header.msg_controllen = 0;
	if (IN6_IS_ADDR_V4MAPPED(&path->dgid)) {
		message->address.ipv4 =
			(struct sockaddr_in){ AF_INET, to, { path->dgid.s6_addr32[3] } };
		add_control(message, SOL_IP, IP_PKTINFO, &ipv4, sizeof(ipv4));
		add_control(message, SOL_IP, IP_TOS, &traffic_class, sizeof(traffic_class));
	} else {
		message->address.ipv6 =
			(struct sockaddr_in6){ AF_INET6, to, 0, path->dgid, network->ifindex };
		add_control(message, SOL_IPV6, IPV6_PKTINFO, &ipv6, sizeof(ipv6));
		add_control(message, SOL_IPV6, IPV6_TCLASS, &traffic_class, sizeof(traffic_class));
	}
}

/* The kernel numbers the packets that it cuts from 0, and the ICRC covers that number. */
static void seal(const struct envelope *envelope, uint8_t *bytes, size_t size, size_t stride)
{
	struct ip_fields ip = { network_port() };

	for (size_t at = 0; at < size; at += stride, ip.id++) {
		if (envelope->path.roce_v1 && !bth_is_note(bytes + at))
			bytes[at + 1] |= BTH_VERSION_ROCE_V1;
		icrc_append(envelope, &ip, bytes + at, min_u64(stride, size - at) - ICRC_SIZE);
	}
}

/* The first try may only report what an earlier packet has met, on its way to any address. */
static int send_sealed(const struct envelope *envelope, uint8_t *bytes, size_t size,
		       uint16_t stride, bool patient)
{
	struct pollfd room = { udp_socket(), POLLOUT };
	struct message message;

	seal(envelope, bytes, size, stride);
	message_init(&message, bytes, size);
	address_message(&message, envelope);
	if (stride < size)
		add_control(&message, SOL_UDP, UDP_SEGMENT, &stride, sizeof(stride));
	if (sendmsg(room.fd, &message.header, 0) >= 0 || errno == EPERM)
		return 0;
	if (errno == EAGAIN && patient)
		poll(&room, 1, ROOM_PATIENCE_MS);
	return sendmsg(room.fd, &message.header, 0) < 0 ? errno : 0;
}

/* The kernel refuses to cut packets that the path or the interface cannot take. */
static int send_one_by_one(const struct envelope *envelope, uint8_t *bytes, size_t size,
			   size_t stride, bool patient)
{
	int err = 0;

	for (size_t at = 0; at < size && !err; at += stride)
		err = send_sealed(envelope, bytes + at, min_u64(stride, size - at), stride,
				  patient);
	return err;
}

bool udp_send(const struct envelope *envelope, uint8_t *bytes, size_t size, size_t stride,
	      bool patient)
{
	int cancel_state, err;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	err = send_sealed(envelope, bytes, size, stride, patient);
	if (stride < size && (err == EIO || err == EINVAL || err == EMSGSIZE))
		err = send_one_by_one(envelope, bytes, size, stride, patient);
	pthread_setcancelstate(cancel_state, NULL);
	/* The others come by the queue of errors, or are a loss like any other. */
	if (err == ENETUNREACH || err == EADDRNOTAVAIL || err == EINVAL || err == EACCES ||
	    err == EHOSTUNREACH)
		note_trouble(&envelope->path.dgid, err, 0);
	return err != EAGAIN;
}

static bool take_error(int fd)
{
	struct sock_extended_err error;
	struct in6_addr address;
	struct message message;

	message_init(&message, NULL, 0);
	if (recvmsg(fd, &message.header, MSG_ERRQUEUE) < 0)
		return false;
	if ((read_control(&message, SOL_IP, IP_RECVERR, &error, sizeof(error)) ||
	     read_control(&message, SOL_IPV6, IPV6_RECVERR, &error, sizeof(error))) &&
	    message.header.msg_namelen && vg_address_of(&message.address.any, &address))
		note_trouble(&address, error.ee_errno, error.ee_info);
	return true;
}

static bool read_envelope(struct message *message, struct envelope *envelope)
{
	struct path *path = &envelope->path;
	struct in6_pktinfo ipv6;
	struct in_pktinfo ipv4;

	*envelope = (struct envelope){ { .from = NETWORK_RAIL }, .hop_limit = 64, .has_grh = true };
	if (read_control(message, SOL_IP, IP_PKTINFO, &ipv4, sizeof(ipv4)))
		path->dgid = vg_address_mapped(ipv4.ipi_addr.s_addr);
	else if (read_control(message, SOL_IPV6, IPV6_PKTINFO, &ipv6, sizeof(ipv6)))
		path->dgid = ipv6.ipi6_addr;
	return vg_address_of(&message->address.any, &path->sgid);
}

/* The kernel joins packets of one size that follow each other, and their ids count up. */
static void take_packets(struct message *message, size_t size)
{
	struct ip_fields ip = { ntohs(message->address.ipv6.sin6_port) };
	struct envelope envelope;
	int stride = size;

	if (!read_envelope(message, &envelope))
		return;
	read_control(message, SOL_UDP, UDP_GRO, &stride, sizeof(stride));
	for (size_t at = 0; at < size; at += stride, ip.id++) {
		size_t length = min_u64(stride, size - at) - ICRC_SIZE;
		struct ip_fields found = { ip.source_port, ip.id };

		if (length < BTH_SIZE || length > PACKET_MOST_BYTES || length % 4 ||
		    !icrc_check(&envelope, &found, buffer + at, length))
			continue;
		ip.id = found.id;
		receiver->packet(&envelope, &found, buffer + at, length);
	}
}

static bool take_datagram(int fd)
{
	struct message message;
	ssize_t size;

	message_init(&message, buffer, BUFFER_SIZE);
	size = recvmsg(fd, &message.header, 0);
	if (size >= 0)
		take_packets(&message, size);
	return size >= 0;
}

/* Gives how many datagrams it has taken. */
static int take_some(int fd, int most)
{
	int count = 0;

	while (count < most && take_datagram(fd))
		count++;
	if (count)
		receiver->pause();
	return count;
}

static void ready(struct source *source, uint32_t events)
{
	int fd = udp_socket();

	for (int i = 0; events & EPOLLERR && i < MOST_AT_ONCE && take_error(fd); i++)
		;
	for (int i = 0; i < MOST_AT_ONCE; i += MOST_TO_AN_ACK)
		if (take_some(fd, MOST_TO_AN_ACK) < MOST_TO_AN_ACK)
			return;
	loop_has_more();
}

static void check_poller(struct timer *timer)
{
	uint64_t polled_at = poller.polled_at, now = clock_now();

	if (now - polled_at < POLL_GAP) {
		timer_set(timer, now + POLLER_CHECK_PAUSE);
		return;
	}
	source_modify(&port, EPOLLIN);
	poller.barred_until = take_some(udp_socket(), 1) ? now + POLLER_PENALTY : 0;
}

static void leave_to_polls(void)
{
	poller.barred_until = NEVER;
	source_modify(&port, 0);
	poller_timer.expired = check_poller;
	timer_set(&poller_timer, clock_now() + POLLER_CHECK_PAUSE);
}

/* Whether the program spins, and should be given the socket. */
static bool note_poll(void)
{
	uint64_t before = poller.polled_at, now = clock_now();
	uint32_t streak = now - before < POLL_GAP ? poller.streak + 1 : 0;

	vg_live_set(poller.streak, streak);
	vg_live_set(poller.polled_at, now);
	return streak >= SPINNING_POLLS && now >= poller.barred_until;
}

/* A handler may fork or exit, and the program may be polling whenever its signal comes. */
static bool take_for_poller(bool spins)
{
	sigset_t all, before;
	bool took = false;

	sigfillset(&all);
	/* The movers catch these. */
	sigdelset(&all, SIGBUS);
	sigdelset(&all, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	if (control_try_lock()) {
		if (spins && !poller_timer.due)
			leave_to_polls();
		vg_untraced_begin();
		took = take_some(udp_socket(), 1);
		vg_untraced_end();
		control_unlock();
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return took;
}

/* Not by libc's ppoll(), which is a cancellation point. */
bool udp_poll(void)
{
	struct pollfd socket = { port.fd.number, POLLIN };
	bool spins, took = false;

	if (!network)
		return false;
	spins = note_poll();
	if (syscall(SYS_ppoll, &socket, 1, &(struct timespec){}, NULL, 0) > 0 || spins)
		took = take_for_poller(spins);
	vg_live_set(poller.in_vain, took || !poller.streak ? 0 : poller.in_vain + 1);
	if (poller.in_vain % POLLS_TO_A_YIELD == POLLS_TO_A_YIELD - 1)
		sched_yield();
	return took;
}

uint32_t udp_room(void)
{
	return capacity;
}

uint32_t udp_overflows(void)
{
	uint32_t counts[SK_MEMINFO_VARS] = {};

	getsockopt(udp_socket(), SOL_SOCKET, SO_MEMINFO, counts, &(socklen_t){ sizeof(counts) });
	return counts[SK_MEMINFO_DROPS];
}

int udp_open(const struct udp_receiver *new_receiver)
{
	int err;

	receiver = new_receiver;
	buffer = buffer ?: vg_unscanned_alloc(BUFFER_SIZE);
	port.ready = ready;
	err = buffer ? bind_shared_port(&port.fd) : ENOMEM;
	if (err)
		return err;
	getsockopt(udp_socket(), SOL_SOCKET, SO_RCVBUF, &capacity,
		   &(socklen_t){ sizeof(capacity) });
	return source_add(&port, EPOLLIN);
}

void udp_forget(void)
{
	own_fd_close(&port.fd);
	poller_timer.due = 0;
	poller.barred_until = 0;
}
