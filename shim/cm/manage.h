/* SPDX-License-Identifier: MIT */
/* The commands that make, move and destroy ids, set their options and pass their events. */
#ifndef SHIM_CM_MANAGE_H
#define SHIM_CM_MANAGE_H

#include "shim/cm/command.h"
#include "shim/cm/id.h"

int cm_create_id(struct cm_command *cmd);
int cm_destroy_id(struct cm_command *cmd);
int cm_migrate_id(struct cm_command *cmd);
int cm_set_option(struct cm_command *cmd);
int cm_get_event(struct cm_command *cmd);
int cm_write_event(struct cm_command *cmd);

void cm_id_destroy(struct cm_id *id);

#endif
