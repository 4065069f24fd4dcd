/* SPDX-License-Identifier: MIT */
/*
 * What processes on the shim share: the files in its state folder, and the messages on its sockets.
 *
 *   fabric          struct shared_fabric: who is there, and which ports are bound; then sheets
 *   node-N          struct shared_node, then that process's queues
 *   node-N.socket   carries struct peer_message to that process
 *
 * Any change here needs a new FABRIC_VERSION. Only struct fabric_id is fixed for good.
 */
#ifndef SHIM_FABRIC_LAYOUT_H
#define SHIM_FABRIC_LAYOUT_H

#include <linux/types.h>
#include <netinet/in.h>
#include <pthread.h>
#include <rdma/rdma_user_cm.h>
#include <stdatomic.h>
#include <stdint.h>

#define FABRIC_MAGIC 0x76677368
#define FABRIC_VERSION 8

/* A QP number is a node's number, which is never 0, and an index into that node's table. */
#define QP_INDEX_BITS 14
#define FABRIC_MAX_NODES 1023
#define FABRIC_MAX_QUEUES (1 << QP_INDEX_BITS)
/* Or it is only an index, below this. See numbers.h. */
#define FABRIC_SHORT_NUMBERS 1024

/* A key is an index and an 8-bit tag. */
#define KEY_TAG_BITS 8
#define FABRIC_MAX_KEYS (1 << 18)
/* Of any other kind of object, in one node. */
#define FABRIC_MAX_HANDLES (1 << 16)

#define NODE_SHARES 4096
#define NODE_NUMBERED_PDS 256
#define NODE_PLACES 128

#define FABRIC_MAX_PORTS 16384
#define FABRIC_MAX_MEMBERS 8192
/* A rail is a place on the fabric. The Nth device of each process is plugged into the Nth. */
#define FABRIC_RAILS 16
#define FABRIC_GIDS 32
#define FABRIC_MODELS 8
#define FABRIC_ATOMIC_LOCKS 512
#define FABRIC_TROUBLES 64
#define GATE_KEYS 14

/* See shared_lock.h. All zero is a free lock. */
struct shared_lock {
	_Alignas(64) _Atomic(__u64) holder;
	/* A futex, which is set while a thread may sleep on it. */
	_Atomic(__u32) awaited;
	/* The CQ that a holder last completed a receive on, where its work may need finishing. */
	__u32 cq;
};

struct fabric_id {
	__u32 magic;
	__u32 version;
	__u32 pointer_size;
	__u32 reserved;
	__aligned_u64 pid_namespace;
};

struct fabric_slot {
	/* Robust, and held by the node's progress thread, so the kernel marks it at exit and exec.
	 */
	_Alignas(64) pthread_mutex_t token;
	/* Made of that thread's number and the serial. See token.h. */
	_Atomic(__u64) seal;
	/* Different for each process that has had the slot. 0 while it is free. */
	_Atomic(__u64) serial;
	_Atomic(__u32) ever_used;
	/* Of the last of them to have had a QP. It stays when that process goes. */
	_Atomic(__s32) pid;
};

enum port_flags {
	PORT_LISTENING = 1 << 0,
	PORT_REUSE = 1 << 1,
	PORT_ONE_FAMILY = 1 << 2,
};

struct shared_port {
	/* 0 while the entry is free. Written last. */
	_Atomic(__u16) node;
	__u16 port_space;
	__be16 port;
	__u8 family;
	__u8 flags;
	__s32 pid;
	__aligned_u64 id;
	/* IPv4 addresses are mapped. All zero is the wildcard of either family. */
	struct in6_addr addr;
};

/* One of a rail's addresses. All zero until it is first used. */
struct host_address {
	struct in6_addr gid;
	char netdev[16];
	/* The network namespace that has it, whose processes alone can tell that it has gone. */
	__u32 netns;
	/* It keeps its place, so that no other's GID index changes. */
	__u32 gone;
};

/* A QP that is attached to a multicast group. */
struct shared_member {
	/* Its node's serial and its number, or 0 while the entry is free. */
	_Atomic(__u64) owner;
	_Atomic(__u64) gid[2];
	_Atomic(__u8) rail;
	__u16 lid;
};

/* A node's socket among those that share the UDP port. See wire/steering.h. */
struct shared_socket {
	_Atomic(__u64) serial;
	_Atomic(__u32) index;
};

/* The last error that the kernel has told any node about packets for an address. */
struct shared_trouble {
	_Atomic(__u64) address_hash;
	_Atomic(__u64) at;
	_Atomic(__u32) error;
	/* With EMSGSIZE: the path's MTU. */
	_Atomic(__u32) mtu;
};

/* See counters.h. Packets' bytes run from the BTH to the ICRC, and the others are payload. */
enum counter {
	/* These packets are the unicast ones, but the bytes are of all. */
	PACKETS_SENT,
	BYTES_SENT,
	PACKETS_RECEIVED,
	BYTES_RECEIVED,
	/* Requests that have succeeded, at the requester's port. */
	SENDS,
	SEND_BYTES,
	WRITES,
	WRITE_BYTES,
	READS,
	READ_BYTES,
	/* And at the responder's. */
	RECEIVES,
	RECEIVE_BYTES,
	WRITES_SERVED,
	WRITE_BYTES_SERVED,
	READS_SERVED,
	READ_BYTES_SERVED,
	ATOMICS_SERVED,
	MULTICASTS_SENT,
	MULTICASTS_RECEIVED,
	TRAFFIC_COUNTERS,

	/* The rest are events, first the requester's. */
	TIMEOUTS = TRAFFIC_COUNTERS,
	PACKETS_RESENT,
	BYTES_RESENT,
	RNR_NAKS_RECEIVED,
	SEQUENCE_NAKS_RECEIVED,
	/* A response has passed over one that a READ or an atomic waits for. */
	IMPLIED_NAKS,
	ACCESS_NAKS_RECEIVED,
	INVALID_NAKS_RECEIVED,
	RETRIES_EXCEEDED,
	RNR_RETRIES_EXCEEDED,
	/* With any status but that of a flush. */
	REQUESTS_FAILED,
	REQUESTS_FLUSHED,
	/* With any status. */
	WRITES_FAILED,
	READS_FAILED,
	DUPLICATES,
	SEQUENCE_NAKS_SENT,
	RNR_NAKS_SENT,
	/* Unreliable messages that have found no receive. */
	MESSAGES_DROPPED,
	ACCESSES_REFUSED,
	RECEIVES_TOO_SHORT,
	RECEIVES_FAILED,
	RECEIVES_FLUSHED,
	LINKS_DOWNED,
	COUNTERS,
};

#define SHEET_ROWS 17

struct shared_row {
	_Alignas(64) __u64 counts[TRAFFIC_COUNTERS];
};

/* Each begins a page of the fabric's file. */
struct shared_sheet {
	struct shared_row rows[FABRIC_RAILS][SHEET_ROWS];
};

struct shared_fabric {
	struct fabric_id id;
	/* The state folder's flock guards changes, and each is counted when it is complete. */
	struct host_address addresses[FABRIC_RAILS][FABRIC_GIDS];
	_Atomic(__u32) address_changes;
	/* The most devices that any process has had. Read without the lock. */
	_Atomic(__u32) rails;
	/* For each model and count of devices: 0, or the address_changes that its sysfs shows. */
	_Atomic(__u32) sysfs_trees[FABRIC_MODELS][FABRIC_RAILS];
	/* No member past the count has been used. */
	_Atomic(__u32) member_count;
	struct shared_member members[FABRIC_MAX_MEMBERS];
	_Atomic(__u64) entries[FABRIC_MAX_NODES];
	_Atomic(__u64) short_numbers[FABRIC_SHORT_NUMBERS];
	_Atomic(__u32) last_short_number;
	struct shared_socket sockets[FABRIC_MAX_NODES];
	_Atomic(__u32) steering_changes;
	struct shared_trouble troubles[FABRIC_TROUBLES];
	/* The serial and the number of the node that has each sheet, or had it last. */
	_Atomic(__u64) sheet_holders[FABRIC_MAX_NODES];
	/* What is on no sheet. */
	_Atomic(__u64) counts[FABRIC_RAILS][COUNTERS];
	__aligned_u64 last_serial;
	__u32 last_node;
	__u32 last_port;
	__u32 port_count;
	/* Guards all the rest that is not atomic, though slots are read without it. */
	struct shared_lock lock;
	/*
	 * Makes atomic operations atomic across the device. A word's place in its page chooses the
	 * lock, since several processes may map that page. Nothing is taken under one.
	 */
	struct shared_lock atomics[FABRIC_ATOMIC_LOCKS];
	struct fabric_slot slots[FABRIC_MAX_NODES];
	struct shared_port ports[FABRIC_MAX_PORTS];
};

/* Whose layout a ring has, so that a peer can work on it. */
enum ring_kind {
	RING_RXE,
	RING_MLX5,
	RING_EFA,
	/* A CQ of mlx5 whose program need not say how far it has polled. */
	RING_MLX5_UNCOUNTED,
	RING_KINDS,
};

/* Where a ring lies, and its true shape. Only kind and depth mean the same for every kind. */
struct shared_ring {
	__u32 kind;
	/* How many entries it can hold. */
	__u32 depth;
	__aligned_u64 offset;
	__u32 mask;
	__u16 log2_entry_size;
	__u16 lag;
	/* For a NIC: its doorbell, how far the NIC has got, and what mlx5's CQEs call its QP. */
	__aligned_u64 record;
	__u32 position;
	__u32 user_index;
};

struct shared_recv_queue {
	struct shared_ring ring;
	__u32 max_sge;
	__u32 pd;
	/* How many receives have been completed, and how many the last RESET dropped. */
	__u32 used;
	__u32 dropped;
	/* 0, or the requester that is about to fail the first receive: its serial, node and QP. */
	_Atomic(__u64) refused_by;
};

#define NO_RAIL 0xff
/* Stands for the port of another host. */
#define NETWORK_RAIL 0xfe

/* The way that a QP's or an address handle's packets take. InfiniBand has `dlid` for the GIDs. */
struct path {
	struct in6_addr sgid;
	struct in6_addr dgid;
	__u16 dlid;
	/* Rails. `to` is NO_RAIL if the packets are lost. */
	__u8 from;
	__u8 to;
	__u8 roce_v1;
};

/* What findings say about a QP. Sites and addresses are its owner's. */
struct qp_story {
	/* The pid and rule of the finding that said why it failed, or 0. Needs no lock. */
	_Atomic(__u32) cause;
	/* The layer's records of its queues, or 0. */
	_Atomic(__u64) sends;
	_Atomic(__u64) receives;
	__aligned_u64 created_at;
	/* Where it got its access flags or Q_Key, its path, and its PSN for sending. */
	__aligned_u64 rights_at;
	__aligned_u64 rtr_at;
	__aligned_u64 rts_at;
	/* Where the program last moved it to RESET, INIT or ERR, or destroyed it. */
	__aligned_u64 moved_at;
};

/* See engine/objects/gate.h. */
struct shared_gate {
	struct shared_lock lock;
	/* The indexes of the keys that the holder uses. */
	__u32 key_count;
	__u32 keys[GATE_KEYS];
	/* Held from before the peer can see a message of this QP until the send is completed. */
	struct shared_lock acknowledging;
};

/* Guarded by its gate. */
struct shared_qp {
	_Alignas(64) _Atomic(__u32) state;
	/* A bit for each enum ibv_event_type that the owner has yet to deliver. */
	_Atomic(__u32) events;
	/* 0 while the entry is free. */
	__u32 qpn;
	__u32 type;
	__u32 pd;
	__u32 access;
	__u32 dest_qpn;
	__u32 qkey;
	__u32 recv_cq;
	__u32 srq;
	__u8 min_rnr_timer;
	__u8 max_dest_rd_atomic;
	__u8 established;
	__u8 rail;
	struct shared_recv_queue rq;
	struct path path;
	__u8 path_mtu;
	/* Every remote right that it has given since it was last reset. */
	__u8 access_ever;
	/* It has been reset after it was connected. */
	__u8 reused;
	/* The bits that its device's odp_caps lack, until each has been named. Needs no lock. */
	_Atomic(__u8) odp_lacks;
	/* Counts such resets, and the QPs that have had the entry. */
	_Atomic(__u32) epoch;
	/* Whoever plays the responder moves it on, so it has a line with cold fields. */
	_Alignas(64) _Atomic(__u32) expected_psn;
	/* 0, or an MR and the bit of `odp_lacks` that its use has needed. Needs no lock. */
	_Atomic(__u32) odp_misuse;
	/* The status of its next receive, if the requester that failed it could not write that. */
	__u32 owed_status;
	struct qp_story story;
	/* For listing it. Only the owner writes them, and no peer's request reads their line. */
	_Atomic(__u32) sq_psn;
	__u8 has_port;
};

struct shared_srq {
	/* Guards the rest. Taken after a gate. */
	struct shared_lock lock;
	struct shared_recv_queue rq;
	_Atomic(__u32) limit;
	_Atomic(__u32) events;
};

enum cq_armed {
	CQ_UNARMED,
	CQ_ARMED_SOLICITED,
	CQ_ARMED_NEXT,
};

#define CQ_LANDINGS 8

/* Where a message went, and how many completions its CQ had been given before. */
struct landing {
	__aligned_u64 addr;
	__u32 length;
	__u32 before;
};

struct shared_cq {
	/* Guards the rest. Taken after a gate or an SRQ's lock. */
	struct shared_lock lock;
	struct shared_ring ring;
	/* How many completions it has been given. */
	__u32 added;
	/* That count at its last event, and after the last that was solicited or failed. */
	__u32 notified_at;
	__u32 solicited_at;
	_Atomic(__u32) armed;
	__u32 overrun;
	/* Its completions carry the time, on a device that has a clock. */
	__u32 stamped;
	_Atomic(__u32) notifications;
	_Atomic(__u32) events;
	/*
	 * Completing a receive moves two indexes. They are noted here first, so that the next
	 * holder of the lock can finish for one that was killed. `rq` is a ring's offset, or 0.
	 */
	struct {
		_Atomic(__u64) rq;
		__u32 rq_consumer;
		__u32 cq_producer;
		/* For a NIC: what hands the completion to the program. */
		__u8 last_byte;
	} journal;
	/* Under --strict, some of the messages that have not been polled. */
	struct landing landings[CQ_LANDINGS];
};

enum key_kind {
	KEY_MR,
	KEY_MW_1,
	KEY_MW_2,
};

/* The entry of a device's null MR, which no handle has. It is MR_ALTERED if there is such an MR. */
#define NULL_MR 0
#define NULL_LKEY (NULL_MR << KEY_TAG_BITS | 0xd7)

/* Some pages of the MR are not where they were, may have lost their rights, or are not pinned. */
#define MR_ALTERED 1
#define MR_CHANGING 2
/* What a node's `changing` holds, and a wild write is unlikely to. */
#define NODE_CHANGING 0x6368616e

/* The owner changes an entry only after it has cleared `key` and waited for copies in flight. */
struct shared_key {
	/* 0 while the entry grants nothing. */
	_Alignas(64) _Atomic(__u32) key;
	__u16 kind;
	/* Of an MR: MR_ALTERED, plus MR_CHANGING for each call that is changing its memory. */
	_Atomic(__u16) disturbed;
	__u32 access;
	__u32 pd;
	/* The QP that a type 2 window was bound through. */
	__u32 qpn;
	/* The index of the MR that holds the memory: for an MR, its own. */
	__u32 mr;
	__aligned_u64 iova;
	__aligned_u64 length;
	__aligned_u64 addr;
	/* 0, or the owner's address of the places of the MR's pages. See memory/pins.h. */
	_Atomic(__u64) places;
	/* 0, or the owner's address of the entry's struct key_history. */
	_Atomic(__u64) history;
};

/* Where the memory of a share lies. */
struct share_source {
	__aligned_u64 device;
	__aligned_u64 inode;
	__aligned_u64 offset;
	/* The owner's descriptor. */
	__s32 fd;
	__u8 writable;
	/* The file is sealed against shrinking. */
	__u8 steady;
};

/* Addresses of the owner's that a peer may map. An entry changes only while `serial` is 0. */
struct shared_share {
	_Alignas(64) _Atomic(__u64) serial;
	_Atomic(__u64) start;
	_Atomic(__u64) end;
	struct share_source source;
	_Atomic(__u32) viewed;
};

enum node_table {
	TABLE_QP,
	TABLE_SRQ,
	TABLE_CQ,
	TABLE_KEY,
	TABLES,
};

/* What the tables above lack for `rdma resource`. The owner's control lock guards changes. */
enum node_list {
	LIST_SRQ,
	LIST_CQ,
	LIST_PD,
	LIST_CONTEXT,
	LIST_CM_ID,
	LISTS,
};

struct shared_listing {
	/* The handle of its context, or 0 while the entry is free. */
	__u16 context;
	__u8 rail;
	__u32 users;
};

struct shared_cm_id {
	/* 0 unless the id is on a device. */
	__u16 port_space;
	/* NO_RAIL for all. */
	__u8 rail;
	/* The kernel's enum rdma_cm_state. */
	__u8 state;
	__u32 qp_type;
	__u32 qpn;
	struct sockaddr_in6 src, dst;
};

struct shared_node {
	__aligned_u64 serial;
	__s32 pid;
	/* The process exited, as opposed to being killed. A peer may find that out for it. */
	_Atomic(__u32) exited;
	/* If it exits, that will be by a raw system call. */
	__u32 exits_raw;
	/* The address of its depot of stacks, by which a peer describes its sites. */
	_Atomic(__u64) depot;
	/* The bits in which each of its rkeys differs from the key in its table. */
	_Atomic(__u32) rkey_flip;
	/* A bit for each rail. */
	_Atomic(__u16) ports_down;
	_Atomic(__u16) devices_failed;
	/* It captures its packets or has faults on its links, so its messages go as packets. */
	_Atomic(__u32) wants_packets;
	/* Under --strict: counts the requests that may change its memory, as they begin and end. */
	_Atomic(__u32) changes_begun, changes_ended;
	/* How far the file reaches. It only grows. */
	_Atomic(__u64) file_size;
	/* How many entries of each table have storage behind them. */
	_Atomic(__u32) table_size[TABLES], list_size[LISTS];
	/* No requester may enter a gate for now. */
	_Atomic(__u32) closed;
	/* An MR is MR_CHANGING only while this is NODE_CHANGING. */
	_Atomic(__u32) changing;
	/* How many entries of `shares` may be in use, and how many mapped ones have gone. */
	_Atomic(__u32) share_count;
	_Atomic(__u32) shares_withdrawn;
	/* A bit for each node that has mapped a share. */
	_Atomic(__u64) viewers[FABRIC_MAX_NODES / 64 + 1];
	/* For each of those: its serial, and the `shares_withdrawn` up to which it has unmapped. */
	struct {
		_Atomic(__u64) serial;
		_Atomic(__u32) withdrawn;
	} viewing[FABRIC_MAX_NODES];
	/* See engine/objects/ah.h. The owner's control lock guards changes. */
	struct {
		_Atomic(__u16) count;
		_Atomic(__u8) ever;
	} ahs[NODE_NUMBERED_PDS][NODE_PLACES];
	/* A bit for each QP whose gate a requester may hold. */
	_Atomic(__u64) entered[FABRIC_MAX_QUEUES / 64];
	/* A bit for each QP, SRQ and CQ that the progress thread should look at. */
	_Atomic(__u64) attention[TABLE_KEY][FABRIC_MAX_QUEUES / 64];

	struct shared_qp qps[FABRIC_MAX_QUEUES];
	struct shared_gate gates[FABRIC_MAX_QUEUES];
	struct shared_srq srqs[FABRIC_MAX_QUEUES];
	struct shared_cq cqs[FABRIC_MAX_QUEUES];
	struct shared_key keys[FABRIC_MAX_KEYS];
	struct shared_share shares[NODE_SHARES];
	struct shared_listing listings[LIST_CM_ID][FABRIC_MAX_HANDLES];
	struct shared_cm_id cm_ids[FABRIC_MAX_HANDLES];
};

enum peer_message_type {
	MESSAGE_REQUEST,
	MESSAGE_REPLY,
	MESSAGE_READY,
	MESSAGE_REJECT,
	MESSAGE_DISCONNECT,
	/* No struct peer_message: a frame of the packet link follows the type. */
	MESSAGE_FRAME,
};

/* What lies behind a rejection, of which the protocol tells much less. */
enum cm_cause {
	CM_CAUSE_NONE,
	CM_CAUSE_NO_LISTENER,
	CM_CAUSE_OTHER_QP_TYPE,
	CM_CAUSE_NO_DEVICE,
	CM_CAUSE_REJECTED,
	CM_CAUSE_ID_DESTROYED,
	CM_CAUSE_LISTENER_DESTROYED,
	CM_CAUSE_PROCESS_GONE,
	CM_CAUSE_BACKLOG,
	CM_CAUSE_PORT_DOWN,
	CM_CAUSE_OWN_PORT_DOWN,
	CM_CAUSE_LINK_DOWN,
	/* These are what the network tells. */
	CM_CAUSE_NO_SHIM,
	CM_CAUSE_NO_ROUTE,
	CM_CAUSE_SILENCE,
	CM_CAUSE_UNTOLD,
	CM_CAUSES,
};

/* A step of connection management. Anything shorter only wakes the progress thread. */
struct peer_message {
	__u32 type;
	__u32 from_node;
	__aligned_u64 from_serial;
	__aligned_u64 from_id;
	/* 0 when the sender has not yet heard from the other end. */
	__aligned_u64 to_id;
	/* For findings: the sender's call, and the address of its depot. */
	__aligned_u64 site;
	__aligned_u64 depot;
	__s32 from_pid;
	__u32 cause;
	/* Of a rejection. 0 says that a request was dropped, which a real fabric would not tell. */
	__u32 reason;
	__u32 qp_type;
	/* For a capture: the one that has it already, or 0, and what a datagram would say. */
	__aligned_u64 captured_in;
	__u16 attribute;
	__u16 port_space;
	struct sockaddr_in6 src;
	struct sockaddr_in6 dst;
	struct rdma_ucm_conn_param param;
};

static inline uint32_t qpn_index(uint32_t qpn)
{
	return qpn & (FABRIC_MAX_QUEUES - 1);
}

static inline uint32_t qpn_node(uint32_t qpn)
{
	return qpn >> QP_INDEX_BITS;
}

static inline uint32_t key_index(uint32_t value)
{
	return value >> KEY_TAG_BITS;
}

#endif
