# shellcheck shell=bash
# A prefix for commands. Older sanitizers cannot start where addresses have 32 random bits.
fixed_layout=(setarch -R)
"${fixed_layout[@]}" true 2>/dev/null || fixed_layout=()
