// Preloaded, this moves the time of day by the seconds in the file that WEIR_CLOCK_FILE names.
// Postgres asks for the time in signal handlers, where libfaketime can hang, since it opens that file each time.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *ahead;
static int (*true_clock)(clockid_t, struct timespec *);

__attribute__((constructor)) static void start(void) {
	int file = open(getenv("WEIR_CLOCK_FILE"), O_RDONLY);
	true_clock = dlsym(RTLD_NEXT, "clock_gettime");
	ahead = mmap(NULL, sizeof *ahead, PROT_READ, MAP_SHARED, file, 0);
	if (ahead == MAP_FAILED) abort();
	close(file);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
	if (!ahead) start(); // another library's constructor may come first
	int failure = true_clock(clock, now);
	if (!failure && clock == CLOCK_REALTIME) now->tv_sec += *ahead;
	return failure;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
	struct timespec exact;
	int failure = clock_gettime(CLOCK_REALTIME, &exact);
	*now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
	return failure;
}

time_t time(time_t *copy) {
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	if (copy) *copy = now.tv_sec;
	return now.tv_sec;
}
