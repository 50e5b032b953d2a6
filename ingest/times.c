#include "ingest/times.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/schema.h"

enum { MAX_EXPONENT = 9999, DAY_SECONDS = 86400 };

static const char not_a_time[] = "is not a time: expected a number, or a date like 2024-03-01 or 2024-03-01T12:30:00Z";
static const char inexact[] = "cannot be held exactly in 64 bits; round the times";

static bool is_digit(char c)
{
    return (unsigned)(c - '0') < 10;
}

static bool times_ten(int64_t *value, int64_t n)
{
    for (; n > 0 && *value; n--)
        if (__builtin_mul_overflow(*value, 10, value)) return false;
    return true;
}

bool gnn_time_scale(gnn_time time, int digits, int64_t *out)
{
    *out = time.units;
    return times_ten(out, digits - time.digits);
}

/* Only the coarser time is scaled, and if it overflows it is also the further from 0. */
bool gnn_time_precedes(gnn_time a, gnn_time b)
{
    int64_t x, y;
    const int digits = a.digits > b.digits ? a.digits : b.digits;
    if (!gnn_time_scale(a, digits, &x)) return a.units < 0;
    return gnn_time_scale(b, digits, &y) ? x < y : b.units > 0;
}

/* A number being read: units * 10^zeros so far. Zeros wait for another digit, so that trailing ones cost nothing. */
typedef struct mantissa {
    int64_t units, zeros;
    int sign;
    bool overflowed;
} mantissa;

static int64_t take_digits(const char **text, mantissa *m)
{
    const char *p = *text, *start = p;
    for (; is_digit(*p); p++) {
        m->zeros++;
        if (*p == '0') continue;
        m->overflowed |=
            !times_ten(&m->units, m->zeros) || __builtin_add_overflow(m->units, m->sign * (*p - '0'), &m->units);
        m->zeros = 0;
    }
    *text = p;
    return p - start;
}

static const char *finish(mantissa m, int64_t exponent, gnn_time *out)
{
    exponent = m.units ? exponent + m.zeros : 0;
    if (m.overflowed || exponent < -GNN_MAX_TIME_DIGITS || !times_ten(&m.units, exponent)) return inexact;
    *out = (gnn_time){m.units, .digits = exponent < 0 ? (int)-exponent : 0};
    return NULL;
}

static bool skip(const char **p, char c)
{
    return **p == c && ++*p;
}

static int take_sign(const char **p)
{
    if (skip(p, '-')) return -1;
    skip(p, '+');
    return 1;
}

static const char *parse_number(const char *p, gnn_time *out)
{
    mantissa m = {.sign = take_sign(&p)};
    const int64_t n_whole = take_digits(&p, &m), n_places = skip(&p, '.') ? take_digits(&p, &m) : 0;
    int64_t exponent = 0;
    if (skip(&p, 'e') || skip(&p, 'E')) {
        const int sign = take_sign(&p);
        if (!is_digit(*p)) return not_a_time;
        for (; is_digit(*p); p++) exponent = gnn_min(exponent * 10 + (*p - '0'), MAX_EXPONENT);
        exponent *= sign;
    }
    return *p || !(n_whole + n_places) ? not_a_time : finish(m, exponent - n_places, out);
}

/* Exactly n digits, worth at most `most`. */
static bool take_field(const char **p, int n, int most, int *value)
{
    for (*value = 0; n--; ++*p) {
        if (!is_digit(**p)) return false;
        *value = *value * 10 + (**p - '0');
    }
    return *value <= most;
}

static bool take_date(const char **p, int64_t *days)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int year, month, day;
    if (!take_field(p, 4, 9999, &year) || !skip(p, '-') || !take_field(p, 2, 12, &month) || !skip(p, '-') ||
        !take_field(p, 2, 31, &day) || !year || !month || !day)
        return false;
    const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    const int64_t past = year - 1, days_to_1970 = 719162;
    *days = past * 365 + past / 4 - past / 100 + past / 400 + before[month - 1] + (leap && month > 2) + day - 1 -
            days_to_1970;
    return day <= before[month] - before[month - 1] + (leap && month == 2);
}

/* Nothing, Z, UTC, or hours and any minutes east. */
static bool take_zone(const char *p, int64_t *seconds)
{
    int hours = 0, minutes = 0;
    skip(&p, ' ');
    if (gnn_is_one_of(p, "|z|utc")) return true;
    if (*p != '+' && *p != '-') return false;
    const int sign = take_sign(&p);
    if (!take_field(&p, 2, 23, &hours) || ((skip(&p, ':') || *p) && !take_field(&p, 2, 59, &minutes))) return false;
    *seconds -= (int64_t)sign * (hours * 60 + minutes) * 60;
    return !*p;
}

static const char *parse_date(const char *p, gnn_time *out)
{
    int64_t days, n_places = 0;
    int hour = 0, minute = 0, second = 0;
    mantissa fraction = {.sign = 1};
    if (!take_date(&p, &days)) return not_a_time;
    if (*p) {
        if (!strchr("Tt ", *p++) || !take_field(&p, 2, 23, &hour) || !skip(&p, ':') || !take_field(&p, 2, 59, &minute))
            return not_a_time;
        const bool has_seconds = skip(&p, ':');
        if (has_seconds && !take_field(&p, 2, 59, &second)) return not_a_time;
        if (has_seconds && (skip(&p, '.') || skip(&p, ',')) && !(n_places = take_digits(&p, &fraction)))
            return not_a_time;
    }
    int64_t seconds = days * DAY_SECONDS + (int64_t)(hour * 60 + minute) * 60 + second;
    if (!take_zone(p, &seconds)) return not_a_time;
    if (finish(fraction, -n_places, out) || !times_ten(&seconds, out->digits) ||
        __builtin_add_overflow(out->units, seconds, &out->units))
        return inexact;
    out->is_date = true;
    return NULL;
}

const char *gnn_time_parse(const char *text, gnn_time *out)
{
    const bool is_date = strspn(text, "0123456789") == 4 && text[4] == '-';
    return is_date ? parse_date(text, out) : parse_number(text, out);
}

static gnn_short_text shortest_decimal(double value)
{
    gnn_short_text decimal;
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(decimal.text, sizeof decimal.text, "%.*g", precision, value);
        if (strtod(decimal.text, NULL) == value) break;
    }
    return decimal;
}

gnn_status gnn_time_read(const gnn_stream *s, int64_t row, gnn_cell_type type, const void *cell, gnn_time *out,
                         gnn_error *err)
{
    if (type == GNN_CELL_INTEGER) {
        *out = (gnn_time){.units = *(const int64_t *)cell};
        return GNN_OK;
    }
    gnn_short_text decimal;
    if (type == GNN_CELL_DOUBLE) decimal = shortest_decimal(*(const double *)cell);
    const char *text = type == GNN_CELL_DOUBLE ? decimal.text : *(const char *const *)cell,
               *problem = gnn_time_parse(text, out);
    return problem ? gnn_fail_row(err, s, row, "'%s' %s, or see --columns", gnn_excerpt_text(text).text, problem)
                   : GNN_OK;
}
