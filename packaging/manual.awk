# Turns a program's --help into its manual page: awk -v page=NAME -v version=VERSION -f manual.awk
# The first line is the usage, the first sentence after it the summary, and indented lines a table.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/`/, "\\(ga", text)
    return "\\&" text
}

function summary(text) {
    sub(/[.:]( .*)?$/, "", text)
    return tolower(substr(text, 1, 1)) substr(text, 2)
}

NR == 1 {
    if (!sub(/^Usage: /, ""))
        exit
    usage = $0
    next
}

/^$/ {
    if (body)
        body = body (in_table ? ".fi\n" : "") ".PP\n"
    in_table = 0
    next
}

{
    if (/^  / != in_table)
        body = body ((in_table = !in_table) ? ".nf\n" : ".fi\n")
    else if (/^([A-Z]+|Exit status): / && body !~ /\.PP\n$/)
        body = body ".br\n"
    body = body escaped($0) "\n"
    prose = prose $0 " "
}

END {
    if (!body) {
        print "manual.awk: " page " printed no help" > "/dev/stderr"
        exit 1
    }
    print ".TH " toupper(page) " 1 \"\" \"Tutti " version "\" \"Tutti Manual\""
    print ".nh\n.ad l\n.SH NAME\n" page " \\- " summary(prose)
    print ".SH SYNOPSIS\n" escaped(usage)
    print ".SH DESCRIPTION\n" body (in_table ? ".fi" : ".br")
    print ".SH SEE ALSO\n" (page == "tutti" ? see_also : "tutti(1)")
    print ".PP\nThe whole manual is in " escaped(docdir) "."
}
