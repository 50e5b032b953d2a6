#include "sampler/node_set.h"

enum { LINE_WORDS = GNN_SET_LINE_NODES / 32, PREFETCH_AHEAD = 16 };

size_t gnn_node_set_bytes(int64_t n_nodes)
{
    return (size_t)gnn_ceil_div(n_nodes, GNN_SET_LINE_NODES) * (LINE_WORDS * sizeof(gnn_set_word) + 1);
}

gnn_status gnn_node_set_create(gnn_node_set *s, int64_t n_nodes, gnn_error *err)
{
    *s = (gnn_node_set){.n_lines = gnn_ceil_div(n_nodes, GNN_SET_LINE_NODES)};
    gnn_status rc = gnn_buffer_alloc(&s->memory, gnn_node_set_bytes(n_nodes), 1, err);
    if (rc) return rc;
    s->words = s->memory.data;
    s->line_used = (uint8_t *)(s->words + s->n_lines * LINE_WORDS);
    return GNN_OK;
}

void gnn_node_set_destroy(gnn_node_set *s)
{
    gnn_buffer_free(&s->memory);
}

void gnn_node_set_add(gnn_node_set *s, const gnn_node *nodes, int64_t n)
{
    gnn_set_word *words = s->words;
    uint8_t *line_used = s->line_used;
    for (int64_t i = 0; i < n; i++) {
        if (i + PREFETCH_AHEAD < n) __builtin_prefetch(&words[nodes[i + PREFETCH_AHEAD] / 32]);
        gnn_node node = nodes[i];
        words[node / 32].bits |= 1u << node % 32;
        line_used[node / GNN_SET_LINE_NODES] = 1;
    }
}

int32_t gnn_node_set_list(gnn_node_set *s, gnn_node *out)
{
    int32_t n = 0;
    for (int64_t line = 0; line < s->n_lines; line++)
        for (int64_t w = line * LINE_WORDS; s->line_used[line] && w < (line + 1) * LINE_WORDS; w++) {
            s->words[w].n_before = n;
            for (uint32_t bits = s->words[w].bits; bits; bits &= bits - 1)
                out[n++] = (gnn_node)(w * 32 + __builtin_ctz(bits));
        }
    return n;
}

void gnn_node_set_rank(const gnn_node_set *s, const gnn_node *members, int64_t n, int32_t *ranks)
{
    const gnn_set_word *words = s->words;
    for (int64_t i = 0; i < n; i++) {
        gnn_node node = members[i];
        gnn_set_word word = words[node / 32];
        ranks[i] = word.n_before + __builtin_popcount(word.bits & ((1u << node % 32) - 1));
    }
}

void gnn_node_set_clear(gnn_node_set *s)
{
    for (int64_t line = 0; line < s->n_lines; line++)
        if (s->line_used[line]) memset(s->words + line * LINE_WORDS, 0, LINE_WORDS * sizeof *s->words);
    memset(s->line_used, 0, (size_t)s->n_lines);
}
