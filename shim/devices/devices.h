/* SPDX-License-Identifier: MIT */
/* The models that the shim has, and the devices that it shows to this process. */
#ifndef SHIM_DEVICES_DEVICES_H
#define SHIM_DEVICES_DEVICES_H

#include "shim/engine/device.h"

/* A file of sysfs. One without text is a folder, and comes before what it holds. */
struct sysfs_entry {
	const char *path;
	const char *text;
};

struct model {
	/* A device's name, less its number. */
	const char *prefix;
	const struct driver *driver;
	const struct device_limits *limits;
	const struct port_model *port;
	/* NULL, or more for each device's folder, such as device/modalias. A NULL path ends it. */
	const struct sysfs_entry *files;
};

/* NULL past the last. */
const struct model *model_at(unsigned int index);
struct device model_device(const struct model *model, unsigned int rail);

/* Hands the engine the rings of every driver, since a peer may use any. */
void devices_init(void);
/* Puts this process's devices on the fabric, to which it has attached. */
void devices_plug_in(void);
/* The options choose these two: all of a process's devices are of one model. */
unsigned int devices_model(void);
unsigned int devices_count(void);
/* NULL past the last. */
const struct device *device_at(unsigned int rail);
/* By its name in /dev/infiniband. NULL if there is none. */
const struct device *device_find(const char *file_name);

#endif
