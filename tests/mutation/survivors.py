"""Why hardware needs what no test misses when it is weakened. Keys match the names of mutants."""

ARGUMENTS: dict[str, str] = {
    r".*: abort check of ": """
        A CPU thread writes the abort word, with a store that the simulator does not see. Only a
        load of system scope is morally strong with that store. A weak one may be hoisted out of the
        loop, and one of GPU scope may be served from a cache for ever, so the kernel would not end.
        """,
    r"(GPU scope|weak access): st of member_post in (open_ports|ticket_ask|lane_end_launch)": """
        The proxy reads these words with loads that the simulator does not see. Only a store of
        system scope is morally strong with them, and sure to arrive while the kernel runs.
        """,
    r".*: ld of member_peek in tickets_retired": """
        This wait guards no memory. It keeps a call from ending before its data has left, which
        matters only to a process that exits at once. The proxy writes the word unseen.
        """,
    r".*: (ld|st) of a report$": """
        The watch reads these words unseen, as the proxy does its own. The loads among them only
        choose whom to name, and guard no memory.
        """,
    r".*: st of member_store in lane_abandon ": """
        A CPU thread reads this word unseen, to tell of a replay after teardown. It guards
        no memory.
        """,
    r".*: ld of await_lines$": """
        These loads only decide when to poll again, and it is that poll which checks both flags and
        takes the data. They are strong so that they do not race with the sender, or get hoisted.
        """,
    r"no wait: ld of member_peek in send_share": """
        This is no wait. It reads the credit for the next call, and the counts go round, so the
        mutant's is less than the true one. That call then reads it again.
        """,
    r"no acquire: ld of member_peek in ticket_buffer": """
        It orders a buffer's use after the NIC's or the proxy's writes to it, which are unseen.
        """,
    r".*: fence of member_release in post_ended_round": """
        In a lane's last rounds it is the only release before the proxy is told that a buffer is
        done. The NIC then reads or overwrites that buffer unseen.
        """,
    r".* in (show|has_shown)_envelope ": """
        Signals order these, unless a rank ends its work and shows its next envelope before its
        neighbour has read the last. The hostile schedule brings that about only now and then.
        """,
    r".* in raise_alarm ": """
        These order a verdict for a CPU thread, whose loads the simulator does not see.
        """,
}
