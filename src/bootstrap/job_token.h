/* The token of a rendezvous at NCCL_COMM_ID, which each rank must find for itself. */
#ifndef TUTTI_BOOTSTRAP_JOB_TOKEN_H
#define TUTTI_BOOTSTRAP_JOB_TOKEN_H

#include "src/bootstrap/wire.h"

/* From NCCL_TUTTI_JOB_TOKEN, or else one that anybody knows. */
enum status job_token_read(struct token *token);

/* Replaces the one that anybody knows by the id of a launcher that has started all `ranks`. Without
 * such a launcher, it keeps it and returns false. */
bool job_token_settle(struct token *token, uint32_t ranks);

#endif
