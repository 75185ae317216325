/* Threads that join in a task if they wake in time. The caller never waits for one that has not started. */
#include <pthread.h>
#include <signal.h>

#define MOST_THREADS 256

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t wake, done;
    pthread_t threads[MOST_THREADS];
    int count, named, wanted, running, is_closing;
    void (*task)(void *, int thread);
    void *argument;
};

static void *help(void *shared) {
    struct pool *pool = shared;
    pthread_mutex_lock(&pool->lock);
    int thread = ++pool->named;
    while (!pool->is_closing) {
        if (!pool->wanted) {
            pthread_cond_wait(&pool->wake, &pool->lock);
            continue;
        }
        pool->wanted--, pool->running++;
        pthread_mutex_unlock(&pool->lock);
        pool->task(pool->argument, thread);
        pthread_mutex_lock(&pool->lock);
        if (!--pool->running) pthread_cond_signal(&pool->done);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Returns whether all helpers started. Either way, pool_stop follows. */
static int pool_start(struct pool *pool, int helpers, void (*task)(void *, int), void *argument) {
    *pool = (struct pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
    pool->task = task, pool->argument = argument;
    sigset_t all, before; /* The program's signals belong on its own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (pool->count < helpers && !pthread_create(&pool->threads[pool->count], NULL, help, pool)) pool->count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pool->count == helpers;
}

static void pool_run(struct pool *pool, int helpers) {
    pthread_mutex_lock(&pool->lock);
    pool->wanted = helpers;
    pthread_mutex_unlock(&pool->lock);
    while (helpers--) pthread_cond_signal(&pool->wake);
    pool->task(pool->argument, 0);
    pthread_mutex_lock(&pool->lock);
    pool->wanted = 0;
    while (pool->running) pthread_cond_wait(&pool->done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

static void pool_stop(struct pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = 1;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    while (pool->count) pthread_join(pool->threads[--pool->count], NULL);
}
