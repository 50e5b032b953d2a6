/* A degree-corrected block model. Nodes stand in a line by falling weight, the quantiles of a capped Pareto law, and
 * classes repeat along it. An edge's ends are drawn by weight; most edges then slide one end to the nearest node of the
 * other's class. Features are a class's centroid under so much noise that a good model must look at neighbours. Ids are
 * a keyed permutation of the places in the line, so that their order tells nothing. */
#include "bench/synthetic.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/parallel.h"
#include "base/random.h"

#define SAME_CLASS_CHANCE 0.55
#define MAX_WEIGHT 2000.0
#define CENTROID_LENGTH 1.5
enum { TASK_CELLS = 8192, SHUFFLE_ROUNDS = 3, COIN_SIDES = 2048 };
enum { KEY_SHUFFLE = GNN_ROLE_COUNT, KEY_CENTROIDS }; /* A stream's own key is its role. */

/* x * factor + addend, modulo a power of two. */
typedef struct affine {
    uint32_t factor, inverse, addend;
} affine;

typedef struct model {
    gnn_graph_shape shape;
    gnn_key key;
    affine rounds[SHUFFLE_ROUNDS];
    uint32_t mask;    /* of the bits that an id has */
    int fold_bits;    /* half of them or more, so that a fold undoes itself */
    float *centroids; /* (n_classes, dim) */
    int n_threads;
} model;

typedef struct generator {
    gnn_stream base;
    const model *model;
    gnn_key key;
    void (*make_row)(const model *m, int64_t index, gnn_key key, void *cells, int64_t row);
    int64_t first, n; /* the rows of the latest read */
    void *cells;
} generator;

static void make_shuffle(model *m)
{
    int id_bits = 64 - __builtin_clzll((uint64_t)m->shape.n_nodes - 1);
    m->mask = UINT32_MAX >> (32 - id_bits);
    m->fold_bits = (id_bits + 1) / 2;
    for (int i = 0; i < SHUFFLE_ROUNDS; i++) {
        uint64_t bits = gnn_key_fold(gnn_key_fold(m->key, KEY_SHUFFLE), i);
        uint32_t factor = (uint32_t)bits | 1, inverse = factor;
        while (factor * inverse != 1) inverse *= 2 - factor * inverse; /* Newton's step doubles the correct bits. */
        m->rounds[i] = (affine){factor, inverse, (uint32_t)(bits >> 32)};
    }
}

/* A bijection of the id's bits, repeated until it lands on a node. */
static inline uint32_t id_at(const model *m, uint32_t x)
{
    do {
        for (const affine *round = m->rounds; round < m->rounds + SHUFFLE_ROUNDS; round++) {
            x = (x * round->factor + round->addend) & m->mask;
            x ^= x >> m->fold_bits;
        }
    } while (x >= m->shape.n_nodes);
    return x;
}

static uint32_t place_of(const model *m, uint32_t x)
{
    do {
        for (int i = SHUFFLE_ROUNDS - 1; i >= 0; i--)
            x = ((x ^ x >> m->fold_bits) - m->rounds[i].addend) * m->rounds[i].inverse & m->mask;
    } while (x >= m->shape.n_nodes);
    return x;
}

static int64_t class_of(const model *m, int64_t id)
{
    return place_of(m, (uint32_t)id) % m->shape.n_classes;
}

/* At the fraction u of the line the weight is min(u^(-2/3), MAX_WEIGHT); this inverts its integral. */
static inline int64_t draw_place(const model *m, uint64_t bits)
{
    double capped = 1 / sqrt(MAX_WEIGHT), mass = gnn_unit(bits) * (3 - 2 * capped),
           root = (mass + 2 * capped) * (1.0 / 3);
    return (int64_t)((mass < capped ? mass * (1 / MAX_WEIGHT) : root * root * root) * (double)m->shape.n_nodes);
}

static void make_edge(const model *m, int64_t index, gnn_key key, void *cells, int64_t row)
{
    (void)index;
    int64_t src, dst;
    uint32_t n_classes = (uint32_t)m->shape.n_classes;
    for (;; key = gnn_key_fold(key, 1)) {
        src = draw_place(m, key);
        dst = draw_place(m, gnn_key_fold(key, 0));
        bool same_class = key % COIN_SIDES < (uint64_t)(SAME_CLASS_CHANCE * COIN_SIDES); /* bits that src did not use */
        dst += ((int64_t)((uint32_t)src % n_classes) - (uint32_t)dst % n_classes) & -(int64_t)same_class;
        if (src != dst && gnn_max(src, dst) < m->shape.n_nodes) break;
    }
    ((int64_t *)cells)[2 * row] = id_at(m, (uint32_t)src);
    ((int64_t *)cells)[2 * row + 1] = id_at(m, (uint32_t)dst);
}

/* Near enough a standard normal: the sum of four uniform numbers, which needs no logarithm. */
static float draw_noise(uint64_t bits)
{
    int sum = (int)((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48));
    return (float)(sum - 2 * 0xffff) * (1.7320508f / 0x10000);
}

static void make_features(const model *m, int64_t id, gnn_key key, void *cells, int64_t row)
{
    int64_t dim = m->shape.dim;
    const float *centroid = m->centroids + class_of(m, id) * dim;
    float *out = (float *)cells + row * dim;
    for (int64_t j = 0; j < dim; j++) out[j] = centroid[j] + draw_noise(gnn_key_fold(key, (uint64_t)j));
}

static void make_label(const model *m, int64_t id, gnn_key key, void *cells, int64_t row)
{
    (void)key;
    ((int64_t *)cells)[row] = class_of(m, id);
}

static void make_centroids(const model *m)
{
    int64_t dim = m->shape.dim;
    gnn_key key = gnn_key_fold(m->key, KEY_CENTROIDS);
    for (int64_t first = 0; first < m->shape.n_classes * dim; first += dim) {
        float *centroid = m->centroids + first;
        double square = 1e-30;
        for (int64_t j = 0; j < dim; j++) {
            centroid[j] = draw_noise(gnn_key_fold(key, (uint64_t)(first + j)));
            square += (double)centroid[j] * centroid[j];
        }
        for (int64_t j = 0; j < dim; j++) centroid[j] *= (float)(CENTROID_LENGTH / sqrt(square));
    }
}

static void make_rows(void *context, int64_t task)
{
    const generator *g = context;
    int64_t task_rows = gnn_ceil_div(TASK_CELLS, g->base.width);
    for (int64_t row = task * task_rows; row < gnn_min((task + 1) * task_rows, g->n); row++)
        g->make_row(g->model, g->first + row, gnn_key_fold(g->key, (uint64_t)(g->first + row)), g->cells, row);
}

/* Each stream yields the one type that its role is read as. */
static gnn_status generator_read(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    (void)err;
    generator *g = (generator *)s;
    g->first += g->n;
    g->n = *n_rows = gnn_min(max_rows, s->n_rows - g->first);
    g->cells = out;
    gnn_parallel_for(g->model->n_threads, gnn_ceil_div(g->n, gnn_ceil_div(TASK_CELLS, s->width)), make_rows, g);
    return GNN_OK;
}

static gnn_short_text generator_place(const gnn_stream *s, int64_t row)
{
    gnn_short_text place;
    snprintf(place.text, sizeof place.text, "row %" PRId64, ((const generator *)s)->first + row);
    return place;
}

gnn_status gnn_synthetic_build(const gnn_graph_shape *shape, const char *path, const gnn_build_options *options,
                               const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    model m = {.shape = *shape, .key = gnn_key_for((uint64_t)options->seed, GNN_FOR_SYNTHETIC)};
    m.n_threads = options->threads ? (int)options->threads : gnn_available_threads();
    make_shuffle(&m);
    m.centroids = gnn_calloc((size_t)(shape->n_classes * shape->dim), sizeof(float));
    if (!m.centroids) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    make_centroids(&m);

    generator generators[] = {
        [GNN_ROLE_EDGES] = {.base = {.n_rows = shape->n_edges, .width = 2}, .make_row = make_edge},
        [GNN_ROLE_FEATURES] = {.base = {.n_rows = shape->n_nodes, .width = shape->dim}, .make_row = make_features},
        [GNN_ROLE_LABELS] = {.base = {.n_rows = shape->n_nodes, .width = 1}, .make_row = make_label},
    };
    gnn_node_set nodes = {"node", .n_nodes = shape->n_nodes, .n_nodes_from = "the generator"};
    gnn_edge_set edges = {"edge", .edges = &generators[GNN_ROLE_EDGES].base};
    gnn_dataset data = {&nodes, &edges, 1, 1, .synthetic = true};
    for (int i = 0; i < GNN_N_SPLITS; i++) nodes.shares[i] = shape->shares[i];
    for (size_t role = 0; role < GNN_COUNT_OF(generators); role++) {
        gnn_stream *s = &generators[role].base;
        if (role != GNN_ROLE_EDGES) nodes.streams[role] = s;
        *s = (gnn_stream){nodes.n_nodes_from,      s->width, s->n_rows, true, .read = generator_read,
                          .place = generator_place};
        s->row_bytes = s->width * gnn_cell_bytes(role == GNN_ROLE_FEATURES ? GNN_CELL_FLOAT : GNN_CELL_INTEGER);
        generators[role].model = &m;
        generators[role].key = gnn_key_fold(m.key, role);
    }
    gnn_status rc = gnn_dataset_build(&data, path, options, observer, summary, err);
    gnn_free(m.centroids);
    return rc;
}
