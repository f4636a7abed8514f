/* Splits PTX into tokens. After an error the only token is TOKEN_END, so parsers need not check. */
#ifndef GPUSIM_ENGINE_LEXER_H
#define GPUSIM_ENGINE_LEXER_H

#include "tests/gpusim/engine/support.h"

enum token {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_DOTTED, /* a directive or modifier; its text leaves out the dot */
    TOKEN_INTEGER,
    TOKEN_F32,
    TOKEN_F64,
    TOKEN_STRING, /* without its quotes */
    TOKEN_MARK,
};

struct lexer {
    enum token token;
    struct text text;
    uint64_t value; /* of a number; the bits of a floating-point one */
    const char *next;
    const char *error;
    const char *error_at;
};

struct lexer lexer_at(const char *position);
void lexer_advance(struct lexer *lexer);
void lexer_fail(struct lexer *lexer, const char *error);

INLINE bool lexer_at_mark(const struct lexer *lexer, char mark)
{
    return lexer->token == TOKEN_MARK && lexer->text.start[0] == mark;
}

/* These step over the token if it is the one named. */
bool lexer_take_mark(struct lexer *lexer, char mark);
bool lexer_take_dotted(struct lexer *lexer, const char *word);

/* These fail on any other token. */
void lexer_expect_mark(struct lexer *lexer, char mark);
struct text lexer_expect_name(struct lexer *lexer);
uint64_t lexer_expect_integer(struct lexer *lexer);

/* Steps past the next semicolon. */
void lexer_skip_statement(struct lexer *lexer);
/* From an opening brace, steps past the matching one and returns the text between them. */
struct text lexer_skip_braces(struct lexer *lexer);

unsigned lexer_line(const char *text, const char *position);

#endif
