"""Why hardware needs the instructions whose weakening no test notices. Keys match mutants' names."""

ARGUMENTS: dict[str, str] = {}
