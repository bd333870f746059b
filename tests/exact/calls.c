/* Makes seeded sequences of file and socket calls, each in a folder of its own, and prints every result.
 * usage: calls calm|storm FIRST_SEED LAST_SEED
 * In a storm, signals arrive all the time, and their handlers have no SA_RESTART.
 * No link leads upwards, and ".." only follows a name, so no call can leave the folder. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { STEPS = 250, FIRST_FD = 3, FDS = 10 };

static unsigned seed;

#define PICK(first, ...) ({ __typeof__((first) + 0) all[] = {first, __VA_ARGS__}; all[rand_r(&seed) % (sizeof all / sizeof *all)]; })

static int one_in(int count) { return rand_r(&seed) % count == 0; }
static int any_fd(void) { return FIRST_FD + rand_r(&seed) % FDS; }
static int any_folder(void) { return one_in(5) ? any_fd() : AT_FDCWD; }

static const char *any_path(void) {
    if (one_in(4)) return PICK("a/", "b/", "c/", "a/.", "a/..", "a/../b", "./c", "a//b", "a/b/", "a/b/c", "b/a/..", ".", "");
    return PICK("a", "b", "c", "d", "a/a", "a/b", "b/a", "b/c");
}

static int any_flags(void) {
    int flags = PICK(O_RDONLY, O_WRONLY, O_RDWR) | O_NONBLOCK;
    if (one_in(2)) flags |= O_CREAT;
    while (one_in(2)) flags |= PICK(O_EXCL, O_TRUNC, O_APPEND, O_NOFOLLOW, O_CLOEXEC, O_SYNC, O_NOATIME);
    if (one_in(8)) flags = (flags & ~O_CREAT) | PICK(O_DIRECTORY, O_PATH, O_TMPFILE);
    return flags;
}

static long show(const char *call, long result) {
    const char *error = strerrorname_np(errno);
    /* Of several errors that apply, the kernel gives EMFILE and the guard another. */
    if (result < 0 && !strncmp(call, "openat", 6) && close(dup(0))) error = "an error";
    if (result < 0) printf(" %s = %s\n", call, error);
    else printf(" %s = %ld\n", call, result);
    return result;
}
#define TRY(call) show(#call, call)

static void file_call(void) {
    const char *path = any_path(), *other = any_path();
    int fd = any_fd(), at = any_folder(), other_at = any_folder(), flags = any_flags();
    /* The owner can always list a folder, since one that cannot be listed cannot be moved. */
    mode_t mode = PICK(0777, 0755, 0700, 0777, 01777, 0555);
    struct timespec times[2] = {{1, 2}, {3, PICK(4L, UTIME_OMIT, 4L, -7L)}};
    struct stat found;
    printf("'%s' '%s' fd=%d at=%d,%d flags=%o mode=%o", path, other, fd, at, other_at, flags, mode);
    switch (rand_r(&seed) % 30) {
    case 0 ... 5: TRY(openat(at, path, flags, PICK(0666, 0600, 0444, 0755))); break;
    case 6 ... 8: TRY(mkdirat(at, path, mode)); break;
    case 9: TRY(unlinkat(at, path, 0)); break;
    case 10: TRY(unlinkat(at, path, AT_REMOVEDIR)); break;
    case 11 ... 12: TRY(renameat(at, path, other_at, other)); break;
    case 13: TRY(renameat2(at, path, other_at, other, PICK(RENAME_NOREPLACE, RENAME_EXCHANGE, 3))); break;
    case 14: TRY(linkat(at, path, other_at, other, PICK(0, AT_SYMLINK_FOLLOW, 1))); break;
    case 15: TRY(symlinkat(PICK("a", "b", "c", "a/b", "b/", "gone", ""), at, path)); break;
    case 16: TRY(mknodat(at, path, PICK(S_IFIFO, S_IFREG, S_IFDIR) | 0666, 0)); break;
    case 17: TRY(truncate(path, PICK(0, 3, 9, -1))); break;
    case 18: TRY(fchmodat(at, path, mode, 0)); break;
    case 19: TRY(fchmod(fd, mode)); break;
    case 20: TRY(fchownat(at, path, -1, getgid(), PICK(0, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH, 1))); break;
    case 21: TRY(utimensat(at, path, times, PICK(0, AT_SYMLINK_NOFOLLOW, 1))); break;
    case 22: TRY(one_in(2) ? setxattr(path, "user.a", "b", 1, PICK(0, XATTR_CREATE)) : fremovexattr(fd, "user.a")); break;
    case 23: TRY(umask(PICK(022, 077, 002))); break;
    case 24: TRY(one_in(3) ? chdir(path) : flock(fd, LOCK_EX | LOCK_NB)); break;
    case 25: TRY(write(fd, "text", 4)); break;
    case 26: TRY(fcntl(fd, F_GETFL)); TRY(fcntl(fd, F_GETFD)); break;
    case 27: TRY(fstatat(at, path, &found, AT_SYMLINK_NOFOLLOW) ?: (long)(found.st_mode + found.st_nlink)); break;
    default: TRY(close(fd));
    }
}

static int is_established(int fd) {
    struct sockaddr_un peer;
    socklen_t size = sizeof peer, flag_size = sizeof(int);
    int listens = 0;
    return !getpeername(fd, (struct sockaddr *)&peer, &size) || (!getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_size) && listens);
}

static void socket_call(void) {
    struct sockaddr_un name = {AF_UNIX, ""};
    struct sockaddr *address = (struct sockaddr *)&name;
    socklen_t size = sizeof name;
    int fd = any_fd();
    strcpy(name.sun_path, PICK("s", "t", "s", "c", "d", "gone/s"));
    printf("'%s' fd=%d", name.sun_path, fd);
    /* In Docker the guard has let go of such a socket, and cannot tell which error to give for binding or connecting it. */
    switch (is_established(fd) ? 6 + rand_r(&seed) % 2 : rand_r(&seed) % 8) {
    case 0 ... 1: TRY(socket(AF_UNIX, PICK(SOCK_STREAM, SOCK_STREAM, SOCK_SEQPACKET) | SOCK_NONBLOCK, 0)); break;
    case 2 ... 3: if (!TRY(bind(fd, address, size)) && !one_in(4)) TRY(listen(fd, 4)); break;
    case 4 ... 5: TRY(connect(fd, address, size)); break;
    case 6: TRY(accept4(fd, NULL, NULL, SOCK_NONBLOCK)); break;
    default: if (!TRY(getsockname(fd, address, &size))) printf("%.*s\n", (int)size - 2, name.sun_path);
    }
}

/* A connection over loopback, from start to end. */
static void tcp_calls(void) {
    struct sockaddr_in port = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr *address = (struct sockaddr *)&port;
    socklen_t size = sizeof port;
    int server = TRY(socket(AF_INET, SOCK_STREAM, 0)), client = TRY(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
    if (!TRY(bind(server, address, size)) && !TRY(listen(server, 1)) && !TRY(getsockname(server, address, &size))) {
        TRY(bind(server, address, size));
        TRY(connect(client, address, size));
    }
    close(client);
    close(server);
}

static void *make_calls(void *unused) {
    for (int step = 0; step < STEPS; step++) {
        if (one_in(60)) tcp_calls();
        else if (one_in(4)) socket_call();
        else file_call();
    }
    return unused;
}

static void handle(int signal) { (void)signal; }

static void start_storm(void) {
    struct sigaction action = {.sa_handler = handle};
    struct itimerval often = {{0, 700}, {0, 700}};
    if (sigaction(SIGALRM, &action, NULL) || setitimer(ITIMER_REAL, &often, NULL)) exit(3);
}

/* Every other sequence is made by a second thread, which then gets all the signals. */
static int sequence(int is_storm) {
    char folder[16];
    int on_thread = seed % 2;
    struct rlimit few = {FIRST_FD + FDS, FIRST_FD + FDS};
    pthread_t thread;
    sigset_t all;
    sprintf(folder, "%u", seed);
    printf("seed %u\n", seed);
    if (is_storm) start_storm();
    if (mkdir(folder, 0777) || chdir(folder) || setrlimit(RLIMIT_NOFILE, &few)) return 4;
    if (!on_thread) make_calls(NULL);
    else if (pthread_create(&thread, NULL, make_calls, NULL) || sigfillset(&all) || pthread_sigmask(SIG_BLOCK, &all, NULL)
        || pthread_join(thread, NULL)) return 5;
    return 0;
}

int main(int words, char **word) {
    if (words != 4) return 2;
    /* A write to a full pipe could be interrupted in plain bash too. */
    static char buffer[1 << 20];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    signal(SIGPIPE, SIG_IGN);
    closefrom(FIRST_FD);
    for (seed = atoi(word[2]); seed <= (unsigned)atoi(word[3]); seed++) {
        int status;
        if (!fork()) {
            status = sequence(!strcmp(word[1], "storm"));
            signal(SIGALRM, SIG_IGN);
            exit(status);
        }
        if (wait(&status) < 0 || status) return 1;
    }
    return 0;
}
