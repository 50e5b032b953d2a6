/* Between two hops of a split batch: hands each node that any rank wants to its owner, and lays the routes by which
 * the rows will come back. */
#include "sampler/hop.h"

/* One level of one batch. `all` lists every node that is wanted; a node's place is its index among those of its owner
 * and type. */
typedef struct level {
    const gnn_topology *topology;
    const gnn_owners *owners;
    const gnn_request *requests;
    int number, n_ranks;
    const gnn_node *all;
    int32_t *places, n_all;
} level;

typedef struct nodes {
    const gnn_node *at;
    int32_t n;
} nodes;

static nodes wanted_by(const level *y, int rank)
{
    const gnn_request *r = &y->requests[rank];
    if (y->number == r->batch->n_layers) return (nodes){r->seeds, r->n_seeds};
    return (nodes){r->batch->blocks[y->number].src_nodes, r->batch->blocks[y->number].n_src};
}

static nodes of_type(const level *y, nodes list, int type)
{
    int32_t first = gnn_count_below(list.at, list.n, y->topology->first_of_type[type]);
    return (nodes){first ? list.at + first : list.at,
                   gnn_count_below(list.at, list.n, y->topology->first_of_type[type + 1]) - first};
}

static gnn_route *route_of(const level *y, int rank, int type)
{
    return (gnn_route *)y->requests[rank].batch->levels[y->number].routes + type;
}

/* Gives each rank's routes their counts. */
static gnn_status count(const level *y, gnn_error *err)
{
    size_t n_types = (size_t)y->topology->n_types, count_bytes = 2 * (size_t)y->n_ranks * sizeof(int32_t);
    for (int r = 0; r < y->n_ranks; r++) {
        gnn_level *own = &y->requests[r].batch->levels[y->number];
        gnn_status rc = gnn_buffer_reserve(&own->heads, n_types, sizeof(gnn_route) + count_bytes, err);
        if (rc) return rc;
        own->routes = memset(own->heads.data, 0, n_types * (sizeof(gnn_route) + count_bytes));
        int32_t *counts = (int32_t *)((gnn_route *)own->heads.data + n_types);
        for (int type = 0; type < (int)n_types; type++, counts += 2 * (size_t)y->n_ranks)
            *route_of(y, r, type) = (gnn_route){.n_sent = counts, .n_received = counts + y->n_ranks};
    }
    for (int type = 0; type < (int)n_types; type++) {
        nodes all = of_type(y, (nodes){y->all, y->n_all}, type);
        for (int32_t i = 0; i < all.n; i++)
            y->places[all.at - y->all + i] = route_of(y, gnn_owner(y->owners, all.at[i]), type)->gather.n_src++;
        for (int r = 0; r < y->n_ranks; r++) {
            nodes wanted = of_type(y, wanted_by(y, r), type);
            gnn_route *route = route_of(y, r, type);
            route->place = (gnn_block){.n_src = wanted.n, .n_dst = wanted.n, .n_edges = wanted.n};
            for (int32_t i = 0; i < wanted.n; i++) ((int32_t *)route->n_received)[gnn_owner(y->owners, wanted.at[i])]++;
            for (int owner = 0; owner < y->n_ranks; owner++) {
                gnn_route *from = route_of(y, owner, type);
                if (from->gather.n_dst > INT32_MAX - route->n_received[owner])
                    return gnn_fail(err, GNN_ERANGE,
                                    "a device would send over 2^31 rows; lower --batch-size or --fanout");
                from->gather.n_edges = from->gather.n_dst += ((int32_t *)from->n_sent)[r] = route->n_received[owner];
            }
        }
    }
    return GNN_OK;
}

static size_t block_words(const gnn_block *g)
{
    return 4 * (size_t)g->n_dst + (size_t)g->n_src + 3;
}

size_t gnn_route_bytes(const gnn_route *r, int n_ranks)
{
    return sizeof *r +
           4 * (block_words(&r->gather) + block_words(&r->place) + (size_t)r->gather.n_src + 2 * (size_t)n_ranks);
}

/* The block's src comes first in its words, and the room for its transpose last. */
static int32_t *house(gnn_block *g, int32_t *words)
{
    g->src = words;
    g->offsets = words + g->n_dst;
    for (int32_t v = 0; v <= g->n_dst; v++) words[g->n_dst + v] = v;
    return words + block_words(g);
}

static void transpose(gnn_block *g)
{
    int32_t *edge = (int32_t *)g->offsets + g->n_dst + 1, *dst = edge + g->n_dst;
    gnn_block_transpose(g, dst + g->n_dst, edge, dst);
}

static gnn_status make_room(const level *y, int rank, gnn_error *err)
{
    gnn_level *own = &y->requests[rank].batch->levels[y->number];
    size_t n_words = 0;
    own->n_held = 0;
    for (const gnn_route *r = own->routes; r < own->routes + y->topology->n_types; r++) {
        own->n_held += r->gather.n_src;
        n_words += block_words(&r->gather) + block_words(&r->place);
    }
    gnn_status rc = gnn_buffer_reserve(&own->words, (size_t)own->n_held + n_words, sizeof(int32_t), err);
    if (rc) return rc;
    const gnn_node *held = own->held = own->words.data;
    int32_t *words = (int32_t *)own->words.data + own->n_held;
    for (int type = 0; type < y->topology->n_types; type++) {
        gnn_route *r = route_of(y, rank, type);
        r->gather.src_nodes = held;
        held += r->gather.n_src;
        words = house(&r->place, house(&r->gather, words));
    }
    return GNN_OK;
}

static void lay_routes(const level *y, const gnn_node_set *set, int type)
{
    int32_t *next_sent[GNN_MAX_RANKS];
    for (int r = 0; r < y->n_ranks; r++) next_sent[r] = (int32_t *)route_of(y, r, type)->gather.src;
    nodes all = of_type(y, (nodes){y->all, y->n_all}, type);
    for (int32_t i = 0; i < all.n; i++) {
        gnn_node *held = (gnn_node *)route_of(y, gnn_owner(y->owners, all.at[i]), type)->gather.src_nodes;
        held[y->places[all.at - y->all + i]] = all.at[i];
    }
    for (int r = 0; r < y->n_ranks; r++) {
        const gnn_route *route = route_of(y, r, type);
        nodes wanted = of_type(y, wanted_by(y, r), type);
        int32_t next_received[GNN_MAX_RANKS], *src = (int32_t *)route->place.src;
        for (int32_t k = 0, at = 0; k < y->n_ranks; at += route->n_received[k++]) next_received[k] = at;
        gnn_node_set_rank(set, wanted.at, wanted.n, src);
        for (int32_t i = 0; i < wanted.n; i++) {
            int owner = gnn_owner(y->owners, wanted.at[i]);
            *next_sent[owner]++ = y->places[src[i]];
            src[i] = next_received[owner]++;
        }
    }
}

gnn_status gnn_level_route(gnn_sampler *s, const gnn_request *requests, int number, bool transposed, gnn_error *err)
{
    level y = {.topology = &s->graph->topology,
               .owners = s->how.owners,
               .requests = requests,
               .number = number,
               .n_ranks = s->how.owners->n_ranks};
    int64_t most = 0;
    for (int r = 0; r < y.n_ranks; r++) most += wanted_by(&y, r).n;
    most = gnn_min(most, s->graph->n_nodes);
    if (most > INT32_MAX)
        return gnn_fail(err, GNN_ERANGE, "a batch reaches over 2^31 nodes; lower --batch-size or --fanout");
    gnn_status rc = gnn_buffer_reserve(&s->rows, (size_t)most + 1, sizeof(gnn_node) + sizeof(int32_t), err);
    if (rc) return rc;
    for (int r = 0; r < y.n_ranks; r++) gnn_node_set_add(&s->set, wanted_by(&y, r).at, wanted_by(&y, r).n);
    y.all = s->rows.data;
    y.n_all = gnn_node_set_list(&s->set, s->rows.data);
    y.places = (int32_t *)s->rows.data + most;
    rc = count(&y, err);
    for (int r = 0; r < y.n_ranks && !rc; r++) rc = make_room(&y, r, err);
    for (int type = 0; type < y.topology->n_types && !rc; type++) {
        lay_routes(&y, &s->set, type);
        for (int r = 0; r < y.n_ranks && transposed; r++) {
            transpose(&route_of(&y, r, type)->gather);
            transpose(&route_of(&y, r, type)->place);
        }
    }
    gnn_node_set_clear(&s->set);
    return rc;
}
