/* Decimal text to numbers, several times faster than strtod on the short numbers that data sets are made of. */
#ifndef GNN_INGEST_DECIMAL_H
#define GNN_INGEST_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct gnn_decimal {
    bool is_integer; /* spelled as one, and held exactly in `integer`; otherwise see `real` */
    int64_t integer;
    double real;
} gnn_decimal;

static inline const char *gnn_decimal_digits(const char *p, uint64_t *value)
{
    for (; (unsigned)(*p - '0') < 10; p++) *value = *value * 10 + (unsigned)(*p - '0');
    return p;
}

/* The same, from 0, where 8 bytes can be read at p. Their digits are found and added up side by side in one word, so
 * that ids of mixed lengths cost no mispredicted branch. */
static inline const char *gnn_decimal_padded_digits(const char *p, uint64_t *value)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first digit is the lowest byte");
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, p, sizeof word);
    word ^= ones * '0';
    const uint64_t others = (word | (word + ones * (0x80 - 10))) & ones * 0x80;
    const int n = others ? __builtin_ctzll(others) / 8 : 8;
    word <<= (64 - 8 * n) % 64;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    *value = n ? (uint32_t)(word * 10000 + (word >> 32)) : 0;
    return others ? p + n : gnn_decimal_digits(p + 8, value);
}

/* Parses the number that starts exactly at `text`, and returns its end, which is `text` when there is none. */
static inline const char *gnn_decimal_parse(const char *text, gnn_decimal *out)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    bool negative = *text == '-';
    uint64_t digits = 0;
    const char *first = text + negative, *point = gnn_decimal_digits(first, &digits);
    const char *end = *point == '.' ? gnn_decimal_digits(point + 1, &digits) : point;
    bool plain = point > first && (*end | 0x20) != 'e';
    while (end - first > 19 && *first == '0' && first + 1 < point) first++;
    out->is_integer = plain && end == point && end - first <= 19 && digits <= (uint64_t)INT64_MAX + negative;
    if (out->is_integer) {
        out->integer = (int64_t)(negative ? -digits : digits);
        return end;
    }
    if (plain && end > point &&
        end - first <= 16) { /* Both operands are exact, so the quotient is correctly rounded. */
        double magnitude = (double)digits / powers[end - point - 1];
        out->real = negative ? -magnitude : magnitude;
        return end;
    }
    if ((unsigned char)*text <= ' ') return text; /* strtod would skip on to the next line */
    char *stop;
    out->real = strtod(text, &stop);
    return stop;
}

#endif
