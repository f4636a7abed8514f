#include "tests/gpusim/engine/lexer.h"

#include <stdlib.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_part(char c)
{
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

static const char *skip_blanks(const char *p)
{
    for (;;) {
        while (*p == ' ' || *p == '\t' || *p == '\n' || *p == '\r')
            p++;
        if (p[0] != '/' || (p[1] != '/' && p[1] != '*'))
            return p;
        const char *end = p[1] == '*' ? strstr(p + 2, "*/") : NULL;
        p = end ? end + 2 : strchrnul(p, '\n');
    }
}

static const char *skip_name(const char *p)
{
    while (is_name_part(*p) || (p[0] == ':' && p[1] == ':'))
        p += *p == ':' ? 2 : 1;
    return p;
}

static const char *scan_number(struct lexer *lexer, const char *p)
{
    char *end = NULL;
    char prefix = p[0] == '0' ? (char)(p[1] | 32) : '\0';
    if (prefix == 'f' || prefix == 'd') {
        lexer->token = prefix == 'f' ? TOKEN_F32 : TOKEN_F64;
        lexer->value = strtoull(p + 2, &end, 16);
        return end;
    }
    lexer->token = TOKEN_INTEGER;
    lexer->value = prefix == 'b' ? strtoull(p + 2, &end, 2) : strtoull(p, &end, 0);
    if (*end != '.')
        return end + (*end == 'U');

    /* Not strtod(), which reads the decimal point of the program's locale. */
    double digits = (double)lexer->value, scale = 1;
    for (end++; is_digit(*end); end++) {
        digits = digits * 10 + (*end - '0');
        scale *= 10;
    }
    digits /= scale;
    lexer->token = TOKEN_F64;
    memcpy(&lexer->value, &digits, sizeof digits);
    return end;
}

void lexer_advance(struct lexer *lexer)
{
    const char *start = skip_blanks(lexer->next), *end = start + 1;
    if (*start == '\0') {
        lexer->token = TOKEN_END;
        end = start;
    } else if (is_digit(*start)) {
        end = scan_number(lexer, start);
    } else if (is_name_part(*start) || *start == '%') {
        lexer->token = TOKEN_NAME;
        end = skip_name(end);
    } else if (*start == '.') {
        lexer->token = TOKEN_DOTTED;
        end = skip_name(++start);
    } else if (*start == '"') {
        lexer->token = TOKEN_STRING;
        end = strchrnul(++start, '"');
    } else {
        lexer->token = TOKEN_MARK;
    }
    lexer->text = (struct text){start, (int)(end - start)};
    lexer->next = end + (lexer->token == TOKEN_STRING && *end);
}

struct lexer lexer_at(const char *position)
{
    struct lexer lexer = {.next = position};
    lexer_advance(&lexer);
    return lexer;
}

void lexer_fail(struct lexer *lexer, const char *error)
{
    if (!lexer->error) {
        lexer->error = error;
        lexer->error_at = lexer->text.start;
    }
    lexer->next = "";
    lexer_advance(lexer);
}

bool lexer_take_mark(struct lexer *lexer, char mark)
{
    bool found = lexer_at_mark(lexer, mark);
    if (found)
        lexer_advance(lexer);
    return found;
}

bool lexer_take_dotted(struct lexer *lexer, const char *word)
{
    bool found = lexer->token == TOKEN_DOTTED && text_is(lexer->text, word);
    if (found)
        lexer_advance(lexer);
    return found;
}

void lexer_expect_mark(struct lexer *lexer, char mark)
{
    if (!lexer_take_mark(lexer, mark))
        lexer_fail(lexer, "punctuation is missing or out of place");
}

struct text lexer_expect_name(struct lexer *lexer)
{
    struct text name = lexer->text;
    if (lexer->token != TOKEN_NAME)
        lexer_fail(lexer, "a name is missing");
    lexer_advance(lexer);
    return name;
}

uint64_t lexer_expect_integer(struct lexer *lexer)
{
    bool negative = lexer_take_mark(lexer, '-');
    uint64_t value = lexer->value;
    if (lexer->token != TOKEN_INTEGER)
        lexer_fail(lexer, "an integer is missing");
    lexer_advance(lexer);
    return negative ? -value : value;
}

void lexer_skip_statement(struct lexer *lexer)
{
    while (lexer->token != TOKEN_END && !lexer_at_mark(lexer, ';'))
        lexer_advance(lexer);
    lexer_expect_mark(lexer, ';');
}

struct text lexer_skip_braces(struct lexer *lexer)
{
    const char *start = lexer->next, *p = start;
    for (int depth = lexer_at_mark(lexer, '{'); depth > 0;) {
        p += strcspn(p, "{}/");
        if (*p == '\0')
            break;
        depth += (*p == '{') - (*p == '}');
        if (depth == 0) {
            lexer->next = p + 1;
            lexer_advance(lexer);
            return (struct text){start, (int)(p - start)};
        }
        p = *p == '/' && (p[1] == '/' || p[1] == '*') ? skip_blanks(p) : p + 1;
    }
    lexer_fail(lexer, "braces do not match");
    return (struct text){start, 0};
}

unsigned lexer_line(const char *text, const char *position)
{
    unsigned line = 1;
    for (const char *p = text; *p && p != position; p++)
        line += *p == '\n';
    return line;
}
