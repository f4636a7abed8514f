/* Waits that the ranks' journals show to be in vain, although no stamp or envelope differs.
 *
 * Empty collectives. They launch nothing, and a program may make one on some ranks only. So a rank
 * that has made one where the others have data looks just like one that is about to make their
 * call, for as long as it still can. Only NCCL_TUTTI_MATCH_EMPTY_CALLS rules that out.
 *
 * A message against a collective. A communicator's groups run in order. So if this rank's group
 * needs a message that the peer issues only after a collective, and that collective needs a later
 * group of this rank, neither can end. That follows from counts, so no delay can feign it. */
#ifndef TUTTI_COMM_HEALTH_IMPASSE_H
#define TUTTI_COMM_HEALTH_IMPASSE_H

#include "src/comm/health/patient.h"

/* Fails if this rank has made a collective with data, in whose place `peer` has made an empty one.
 */
enum status impasse_check_empties(struct patient *patient, uint32_t peer,
                                  const struct empties *theirs);

/* For a suspect that this rank has waited for since it was seen at its position. */
enum status impasse_check_messages(struct patient *patient, const struct suspect *suspect,
                                   bool far);

#endif
