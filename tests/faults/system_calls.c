/* The calls of the C library and of liburing that can be made to fail. */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <liburing.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/faults/inject.h"

/* The definition that ours hides, which may be a sanitizer's. */
#define NEXT(name)                                                                                                     \
    ({                                                                                                                 \
        static __typeof__(name) *next;                                                                                 \
        next ? next : (next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                                            \
    })

#define FAILING(kind, refusal, type, name, parameters, ...)                                                            \
    type name parameters                                                                                               \
    {                                                                                                                  \
        return fails(kind, CALLER) ? (refusal) : NEXT(name)(__VA_ARGS__);                                              \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void free(void *block)
{
    release(block);
    NEXT(free)(block);
}

void *malloc(size_t bytes)
{
    free(NULL); /* Looks free up now: dlsym calls it once a look-up has failed, which allocates first. */
    return fails(ALLOC, CALLER) ? NULL : hold(NEXT(malloc)(bytes), CALLER);
}

void *calloc(size_t count, size_t size)
{
    return fails(ALLOC, CALLER) ? NULL : hold(NEXT(calloc)(count, size), CALLER);
}

static void *resize(void *old, size_t bytes, const void *caller)
{
    if (fails(ALLOC, caller)) return NULL;
    release(old);
    return hold(NEXT(realloc)(old, bytes), caller);
}

void *realloc(void *old, size_t bytes)
{
    return resize(old, bytes, CALLER);
}

void *reallocarray(void *old, size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : resize(old, bytes, CALLER);
}

int posix_memalign(void **out, size_t alignment, size_t bytes)
{
    int code = fails(ALLOC, CALLER) ? ENOMEM : NEXT(posix_memalign)(out, alignment, bytes);
    if (!code) hold(*out, CALLER);
    return code;
}

int vasprintf(char **out, const char *format, va_list args)
{
    int length = fails(ALLOC, CALLER) ? -1 : NEXT(vasprintf)(out, format, args);
    if (length >= 0) hold(*out, CALLER);
    return length;
}

void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    void *map = fails(ALLOC, CALLER) ? MAP_FAILED : NEXT(mmap)(address, bytes, protection, flags, fd, offset);
    return map == MAP_FAILED || flags & MAP_FIXED ? map : hold(map, CALLER);
}

int munmap(void *address, size_t bytes)
{
    release(address);
    return NEXT(munmap)(address, bytes);
}

FAILING(ALLOC, EAGAIN, int, pthread_create, (pthread_t * t, const pthread_attr_t *a, void *(*run)(void *), void *p), t,
        a, run, p)
FAILING(ALLOC, -ENOMEM, int, io_uring_queue_init, (unsigned n, struct io_uring *ring, unsigned flags), n, ring, flags)

FAILING(READ, -1, ssize_t, read, (int fd, void *out, size_t n), fd, out, n)
FAILING(READ, -1, ssize_t, pread, (int fd, void *out, size_t n, off_t at), fd, out, n, at)
FAILING(READ, (f->_flags |= _IO_ERR_SEEN, 0), size_t, fread, (void *out, size_t size, size_t n, FILE *f), out, size, n,
        f)

/* The call counts as a read, and so does each request. One fails by naming no file. */
int io_uring_submit_and_wait(struct io_uring *ring, unsigned n_wanted)
{
    if (fails(READ, CALLER)) return -EIO;
    for (unsigned i = ring->sq.sqe_head; i != ring->sq.sqe_tail; i++) {
        struct io_uring_sqe *request = &ring->sq.sqes[i & *ring->sq.kring_mask];
        if (fails(request->opcode == IORING_OP_WRITE ? WRITE : READ, CALLER)) request->fd = -1;
    }
    return NEXT(io_uring_submit_and_wait)(ring, n_wanted);
}

FAILING(WRITE, -1, ssize_t, pwrite, (int fd, const void *data, size_t n, off_t at), fd, data, n, at)
FAILING(WRITE, -1, ssize_t, writev, (int fd, const struct iovec *parts, int n), fd, parts, n)
FAILING(WRITE, -1, int, ftruncate, (int fd, off_t bytes), fd, bytes)
FAILING(WRITE, -1, int, fallocate, (int fd, int mode, off_t at, off_t bytes), fd, mode, at, bytes)

/* No test here cuts the power, so a sync that succeeds need not wait for the disk. */
int fsync(int fd)
{
    (void)fd;
    return -fails(SYNC, CALLER);
}

int fdatasync(int fd)
{
    (void)fd;
    return -fails(SYNC, CALLER);
}

int sync_file_range(int fd, off_t at, off_t bytes, unsigned flags)
{
    (void)fd, (void)at, (void)bytes, (void)flags;
    return -fails(SYNC, CALLER);
}

int open(const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
    va_end(args);
    return fails(FILE_OP, CALLER) ? -1 : NEXT(open)(path, flags, mode);
}

FAILING(FILE_OP, NULL, FILE *, fopen, (const char *path, const char *mode), path, mode)
FAILING(FILE_OP, NULL, DIR *, opendir, (const char *path), path)
FAILING(FILE_OP, -1, int, scandir,
        (const char *path, struct dirent ***out, int (*keep)(const struct dirent *),
         int (*order)(const struct dirent **, const struct dirent **)),
        path, out, keep, order)
FAILING(FILE_OP, GLOB_ABORTED, int, glob,
        (const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *out), pattern, flags, on_error,
        out)
FAILING(FILE_OP, -1, int, mkostemp, (char *pattern, int flags), pattern, flags)
FAILING(FILE_OP, NULL, char *, mkdtemp, (char *pattern), pattern)
FAILING(FILE_OP, -1, int, rename, (const char *from, const char *to), from, to)
FAILING(FILE_OP, -1, int, link, (const char *from, const char *to), from, to)
FAILING(FILE_OP, -1, int, linkat, (int in, const char *from, int at, const char *to, int flags), in, from, at, to,
        flags)

/* The kernel says that a folder exists before it tries anything that could fail. */
int mkdir(const char *path, mode_t mode)
{
    return access(path, F_OK) && fails(FILE_OP, CALLER) ? -1 : NEXT(mkdir)(path, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
