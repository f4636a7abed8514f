# Trims the PTX that ships. Comments, padding and source lines would be two thirds of it. Source
# lines stay where a tool may report a fault: at accesses, barriers and calls. They do not tell
# where the tree was built, which the variable `top` holds.

# The fatbinary of CUDA 12.8 drops the first line.
BEGIN { print "" }

{
    sub(/(^|[ \t]+)\/\/.*/, "")
    if (NF)
        $1 = $1
}

$1 == ".file" && (at = index($0, "\"" top "/")) {
    $0 = substr($0, 1, at) substr($0, at + length(top) + 2)
}

# An inlined line names its caller's place, which the latest .loc of that place explains.
$1 == ".loc" {
    place = $2 " " $3 " " ($4 + 0)
    chain = chains[place] = (NF > 4 ? chains[$(NF - 2) " " $(NF - 1) " " $NF] : "") $0 "\n"
    next
}

/\.(entry|func) / { chain = shown = "" }

/(^| )(ld|st|atom|red|multimem|fence|membar|bar|barrier|vote|shfl|call|trap)[. ;]/ &&
!/(ld|st)\.param/ && chain != shown {
    count = split(chain, wanted, "\n") - 1
    split(shown, known, "\n")
    for (i = 1; i < count && wanted[i] == known[i]; i++)
        continue
    for (; i <= count; i++)
        print wanted[i]
    shown = chain
}

NF
