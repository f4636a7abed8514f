/* Tells the user about assignments that will not do what they seem to. */
#ifndef TUTTI_BASE_SETTINGS_AUDIT_H
#define TUTTI_BASE_SETTINGS_AUDIT_H

#include "src/base/settings/sources.h"

void sources_audit(const struct sources *sources);

#endif
