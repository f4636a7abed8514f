/* What a test can do to the double from within its own process. Find `verbs_double` with dlsym. */
#ifndef TUTTI_TESTS_VERBS_DOUBLE_CONTROL_H
#define TUTTI_TESTS_VERBS_DOUBLE_CONTROL_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* GPU memory for tests that run without the simulator. */
struct toy_gpu {
    char *address; /* which the CPU need not be able to follow */
    char *view;    /* the same bytes, as a kernel would see them */
    size_t bytes;
    int dmabuf;
    bool needs_flush;
};

struct traffic {
    uint64_t writes, batches, completions, flushes; /* as posted, and completions as asked for */
    uint64_t bytes_sent, bytes_from_host;
    uint64_t bytes_received, bytes_to_host;
};

/* How a device was last used. */
struct usage {
    struct traffic traffic;
    uint64_t plain_writes, reordered_packets, bytes_posted;
    unsigned contexts;
    struct ibv_qp_attr connection; /* of the latest pair to become ready */
};

struct control {
    /* Takes the place of VERBS_DOUBLE_DEVICES. Devices that are open change under their users. */
    void (*describe)(const char *devices);
    void (*add_gpu)(const struct toy_gpu *gpu);

    /* The nth call from now of a function fails. `has_failed` tells whether it has come. */
    void (*fail_call)(const char *function, unsigned nth, int error);
    bool (*has_failed)(void);

    /* An asynchronous event, about the device, its first port or its newest queue of the kind. */
    void (*raise)(const char *device, enum ibv_event_type event);

    /* Orders such as "wait 10\ndown mlx5_0". `has_obeyed` tells whether all have been followed. */
    void (*order)(const char *lines);
    bool (*has_obeyed)(void);

    /* While the NIC is paused, it sends nothing. */
    void (*pause)(bool paused);

    struct usage (*usage)(const char *device);

    /* How many lists, contexts, domains, regions and queues exist. */
    unsigned (*objects)(void);
};

#endif
