"""Why hardware needs what no test misses when it is weakened. Keys match the names of mutants."""

ARGUMENTS: dict[str, str] = {
    r".*: abort check of ": """
        A CPU thread writes the abort word, with a store that the simulator does not see. Only a
        load of system scope is morally strong with that store. A weak one may be hoisted out of the
        loop, and one of GPU scope may be served from a cache for ever, so the kernel would not end.
        """,
}
