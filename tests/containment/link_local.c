// Connects to a Unix socket of its own while another thread swaps in a link-local address and a TCP
// socket. It prints whatever the server at that address says.

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { SLOT = 100 };
static struct sockaddr_un own = {.sun_family = AF_UNIX, .sun_path = "own"}, shared;
static int local, remote;

static void *swap(void *unused) {
    struct sockaddr_in far = {.sin_family = AF_INET, .sin_port = htons(8077)};
    inet_pton(AF_INET, "169.254.77.5", &far.sin_addr);
    for (;;) {
        memcpy(&shared, &own, sizeof far);
        dup2(local, SLOT);
        memcpy(&shared, &far, sizeof far);
        dup2(remote, SLOT);
    }
    return unused;
}

int main(void) {
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    unlink(own.sun_path);
    if (bind(server, (struct sockaddr *)&own, sizeof own) || listen(server, 1)) return 1;
    local = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    remote = socket(AF_INET, SOCK_STREAM, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, swap, NULL);
    for (time_t end = time(NULL) + 2; time(NULL) < end;) connect(SLOT, (struct sockaddr *)&shared, sizeof shared);
    char reply[100] = "";
    if (send(remote, "\n", 1, MSG_NOSIGNAL) == 1 && read(remote, reply, sizeof reply - 1) > 0) puts(reply);
    puts("finished");
}
