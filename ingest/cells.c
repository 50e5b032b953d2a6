/* Tells what kind of value a text spells. */
#include "ingest/cells.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "ingest/decimal.h"

bool gnn_is_one_of(const char *text, const char *words)
{
    for (size_t length = strlen(text), n;; words += n + 1) {
        n = strcspn(words, "|");
        if (n == length && !strncasecmp(text, words, n)) return true;
        if (!words[n]) return false;
    }
}

bool gnn_is_respelled(const char *text, const char *end)
{
    const char *p = text + (*text == '-' || *text == '+');
    if (*p == '0' && p + 1 < end && (isdigit((unsigned char)p[1]) || (p[1] | 0x20) == 'x')) return true;
    return *text == '+' && p + strspn(p, "0123456789") == end;
}

/* With only a few digits, as in 1.2e+07, the number is a round one. */
bool gnn_looks_rounded(const char *text, const char *end, double value)
{
    int n_digits = 0;
    for (; text < end && (*text | 0x20) != 'e'; text++) n_digits += isdigit((unsigned char)*text) != 0;
    return text < end && n_digits >= 5 && fabs(value) >= pow(10, n_digits);
}

bool gnn_is_sheet_error(const char *p)
{
    if (*p != '#') return false;
    const char *end = p + 1;
    while (isupper((unsigned char)*end) || *end == '/' || *end == '0') end++;
    return end - p >= 4 && (*end == '!' || *end == '?' || p[2] == '/');
}

gnn_spelling gnn_spell_number(double value)
{
    if (!isfinite(value)) return isnan(value) ? GNN_SPELLED_MISSING : GNN_SPELLED_FAULT;
    if (value != floor(value)) return GNN_SPELLED_REAL;
    if (value < -1 || value >= GNN_MAX_CLASSES) return GNN_SPELLED_INTEGER;
    return value > 1 ? GNN_SPELLED_CLASS : (gnn_spelling)(GNN_SPELLED_ZERO + (int)value);
}

/* Spreadsheets group digits with a no-break space, a narrow one or a thin one. */
static size_t group_mark_bytes(const char *p)
{
    if (*p == ',' || *p == ' ' || *p == '\'') return 1;
    if (!strncmp(p, "\u00a0", 2)) return 2;
    return !strncmp(p, "\u202f", 3) || !strncmp(p, "\u2009", 3) ? 3 : 0;
}

/* As in 1,200 or 1 200. */
static bool has_thousands(const char *p)
{
    size_t n = strspn(p, "0123456789");
    if (!n || n > 3 || !p[n]) return false;
    for (p += n; (n = group_mark_bytes(p)) && strspn(p + n, "0123456789") == 3;) p += n + 3;
    return !*p;
}

static gnn_spelling spell_word(const char *text)
{
    if (has_thousands(text)) return GNN_SPELLED_REAL;
    if (!strcmp(text, "NA") || !strcasecmp(text, "N/A")) return GNN_SPELLED_NA;
    if (gnn_is_one_of(text, "true|false")) return GNN_SPELLED_BOOLEAN;
    return gnn_is_one_of(text, "none|null|<na>") || gnn_is_sheet_error(text) ? GNN_SPELLED_FAULT : GNN_SPELLED_WORD;
}

gnn_spelling gnn_spell(const char *text)
{
    if (!*text) return GNN_SPELLED_MISSING;
    if (isalpha((unsigned char)*text) && !strchr("nNiItTfF", *text)) return GNN_SPELLED_WORD;
    gnn_decimal number = {0};
    const char *end = gnn_decimal_parse(text, &number), *digits = text + (*text == '-');
    if (*end || strpbrk(text, "xX")) return spell_word(text);
    if (!number.is_integer && !isfinite(number.real) && !isdigit((unsigned char)*digits))
        return gnn_spell_number(number.real);
    bool whole = number.is_integer || number.real == floor(number.real);
    if (whole && gnn_is_respelled(text, end)) return GNN_SPELLED_PADDED;
    if (number.is_integer) return gnn_spell_number((double)number.integer);
    if (digits + strspn(digits, "0123456789") == end) return GNN_SPELLED_INTEGER;
    bool inexact = fabs(number.real) >= 0x1p53 || gnn_looks_rounded(text, end, number.real);
    return inexact ? GNN_SPELLED_REAL : gnn_spell_number(number.real);
}
