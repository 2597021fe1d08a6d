/* Makes a system call that a shell cannot, and exits 0 if it took effect. Linked statically. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static void must(long result) {
  if (result >= 0) return;
  printf("%s\n", strerrorname_np(errno));
  exit(1);
}

/* A leading @ means the abstract namespace. */
static socklen_t unix_address(struct sockaddr_un *to, const char *path) {
  *to = (struct sockaddr_un){.sun_family = AF_UNIX};
  strncpy(to->sun_path, path, sizeof to->sun_path - 1);
  if (path[0] == '@') to->sun_path[0] = 0;
  return offsetof(struct sockaddr_un, sun_path) + strlen(path);
}

static struct sockaddr_in inet_address(const char *host, const char *port) {
  return (struct sockaddr_in){AF_INET, htons(atoi(port)), {inet_addr(host)}};
}

static int opened(int fd) {
  must(fd);
  return fd;
}

#include "trapped.c"

int main(int argc, char **argv) {
  const char *verb = argv[1];
  struct sockaddr_un local;
  int pair[2];
#define ON(name) if (!strcmp(verb, name))
#define NUMBER(index) strtol(argv[index], NULL, 0)
  ON("unix-connect") {
    int fd = opened(socket(AF_UNIX, SOCK_STREAM, 0));
    must(connect(fd, (void *)&local, unix_address(&local, argv[2])));
  } else ON("unix-send") {
    int fd = opened(socket(AF_UNIX, SOCK_DGRAM, 0));
    must(sendto(fd, argv[3], 1, 0, (void *)&local, unix_address(&local, argv[2])));
  } else ON("unix-receive") {
    /* Copies datagrams to stdout until stdin ends. */
    int fd = opened(socket(AF_UNIX, SOCK_DGRAM, 0));
    must(bind(fd, (void *)&local, unix_address(&local, argv[2])));
    struct pollfd both[] = {{0, POLLIN}, {fd, POLLIN}};
    for (char byte = '!'; write(1, &byte, 1) && poll(both, 2, -1) && !both[0].revents;) {
      must(read(fd, &byte, 1));
    }
  } else ON("pair-send") {
    must(socketpair(AF_UNIX, NUMBER(2) | SOCK_CLOEXEC, 0, pair));
    must(sendto(pair[0], "x", 1, 0, (void *)&local, unix_address(&local, argv[3])));
  } else ON("pair") {
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair));
  } else ON("unix-own") {
    int server = opened(socket(AF_UNIX, SOCK_STREAM, 0));
    socklen_t length = unix_address(&local, argv[2]);
    must(bind(server, (void *)&local, length));
    must(listen(server, 1));
    must(connect(opened(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&local, length));
  } else ON("socket") {
    must(socket(NUMBER(2), NUMBER(3), NUMBER(4)));
  } else ON("connect") {
    struct sockaddr_in to = inet_address(argv[2], argv[3]);
    int fd = opened(socket(AF_INET, SOCK_STREAM, argc > 4 ? NUMBER(4) : 0));
    must(connect(fd, (void *)&to, sizeof to));
  } else ON("udp") {
    struct sockaddr_in to = inet_address(argv[2], argv[3]);
    must(sendto(opened(socket(AF_INET, SOCK_DGRAM, 0)), "x", 1, 0, (void *)&to, sizeof to));
  } else ON("udp-bind") {
    struct sockaddr_in at = inet_address(argv[2], argv[3]);
    must(bind(opened(socket(AF_INET, SOCK_DGRAM, 0)), (void *)&at, sizeof at));
  } else ON("udp-connect") {
    struct sockaddr_in to = inet_address(argv[2], argv[3]);
    must(connect(opened(socket(AF_INET, SOCK_DGRAM, 0)), (void *)&to, sizeof to));
  } else ON("fastopen") {
    struct sockaddr_in to = inet_address(argv[2], argv[3]);
    int fd = opened(socket(AF_INET, SOCK_STREAM, 0));
    must(sendto(fd, "x", 1, MSG_FASTOPEN, (void *)&to, sizeof to));
  } else ON("talk") {
    /* Sends stdin, then copies the answer to stdout. */
    struct sockaddr_in to = inet_address("127.0.0.1", argv[2]);
    int fd = opened(socket(AF_INET, SOCK_STREAM, 0));
    must(connect(fd, (void *)&to, sizeof to));
    char buffer[65536];
    for (long n; (n = read(0, buffer, sizeof buffer)) > 0;) must(write(fd, buffer, n));
    shutdown(fd, SHUT_WR);
    for (long n; (n = read(fd, buffer, sizeof buffer)) > 0;) must(write(1, buffer, n));
  } else ON("echo-server") {
    struct sockaddr_in at = inet_address("127.0.0.1", argv[2]);
    int server = opened(socket(AF_INET, SOCK_STREAM, 0));
    must(bind(server, (void *)&at, sizeof at));
    must(listen(server, 8));
    if (fork() > 0) return 0;
    for (;;) {
      int fd = opened(accept(server, NULL, NULL));
      char buffer[65536];
      for (long n; (n = read(fd, buffer, sizeof buffer)) > 0;) send(fd, buffer, n, MSG_NOSIGNAL);
      close(fd);
    }
  } else ON("io-uring") {
    char parameters[120] = {0};
    must(syscall(425, 1, parameters));
  } else ON("i386") {
#ifdef __x86_64__
    long pid = 20;
    __asm__ volatile("int $0x80" : "+a"(pid) : : "r8", "r9", "r10", "r11", "memory");
    return pid != getpid();
#else
    return 1;
#endif
  } else ON("ioctl") {
    must(syscall(SYS_ioctl, 0, NUMBER(2), "x"));
  } else ON("unshare") {
    must(unshare(CLONE_NEWUSER));
  } else ON("clone") {
    long pid = syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0) _exit(0);
    must(pid);
  } else ON("clone3") {
    unsigned long arguments[11] = {[4] = SIGCHLD};
    long pid = syscall(435, arguments, sizeof arguments);
    if (pid == 0) _exit(0);
    must(pid);
  } else ON("unmount") {
    must(umount2(argv[2], MNT_DETACH));
  } else ON("trace") {
    must(ptrace(PTRACE_ATTACH, NUMBER(2), 0, 0));
    waitpid(NUMBER(2), NULL, __WALL);
    ptrace(PTRACE_DETACH, NUMBER(2), 0, 0);
  } else ON("poke") {
    /* The address is unmapped, so EFAULT shows that the write was allowed. */
    struct iovec from = {pair, 1}, to = {(void *)8, 1};
    return process_vm_writev(NUMBER(2), &from, 1, &to, 1, 0) < 0 && errno != EFAULT;
  } else ON("steal") {
    must(syscall(438, opened(syscall(434, NUMBER(2), 0)), NUMBER(3), 0));
  } else ON("call") {
    must(raw_call(argv + 2));
  } else ON("race") {
    race(argv[2], argv[3], argv[4]);
  } else ON("meddle") {
    meddle(argv[2], argv[3], argv[4]);
  } else ON("listen") {
    /* Listens beside a server that allows that, and stays until stdin ends. */
    struct sockaddr_in at = inet_address(argv[2], argv[3]);
    int server = opened(socket(AF_INET, SOCK_STREAM, 0));
    must(setsockopt(server, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)));
    must(bind(server, (void *)&at, sizeof at));
    must(listen(server, 8));
    must(write(1, "listening\n", 10));
    must(read(0, pair, 1));
  } else ON("open") {
    must(open(argv[2], NUMBER(3)));
  } else ON("openat2") {
    unsigned long how[3] = {NUMBER(3)};
    must(syscall(437, AT_FDCWD, argv[2], how, sizeof how));
  } else ON("truncate") {
    must(truncate(argv[2], 0));
  } else ON("limit") {
    must(prlimit(NUMBER(2), RLIMIT_NOFILE, &(struct rlimit){7, 7}, NULL));
  } else ON("renice") {
    must(setpriority(PRIO_PROCESS, NUMBER(2), 19));
  } else ON("shm-make") {
    printf("%d\n", opened(shmget(IPC_PRIVATE, 4096, 0600)));
  } else ON("shm-remove") {
    must(shmctl(NUMBER(2), IPC_RMID, NULL));
  } else ON("shm-posix") {
    must(shm_open("/ollie-probe", O_CREAT | O_RDWR, 0600));
    must(shm_unlink("/ollie-probe"));
  } else ON("keyring") {
    must(syscall(SYS_keyctl, 0, -4, 1));
  } else ON("deny") {
    /* Runs a command with one system call failing, for a given first argument or for -1, any. */
    struct sock_filter steps[] = {
        {0x20, 0, 0, 0},  {0x15, 0, 3, NUMBER(2)},
        {0x20, 0, 0, 16}, {0x15, 0, NUMBER(3) >= 0, NUMBER(3)},
        {0x06, 0, 0, 0x50000 | EIO}, {0x06, 0, 0, 0x7fff0000}};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    must(prctl(PR_SET_SECCOMP, 2, &(struct sock_fprog){6, steps}));
    must(execvp(argv[4], argv + 4));
  } else ON("eat") {
    for (long left = NUMBER(2); left > 0; left--) {
      char *block = mmap(0, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      must(block == MAP_FAILED ? -1 : 0);
      memset(block, 1, 1 << 20);
    }
  } else ON("breed") {
    /* Prints how many of the wanted children could be alive at once. */
    must(pipe(pair));
    long made = 0;
    for (int pid; made < NUMBER(2) && (pid = fork()) >= 0; made++) {
      if (pid > 0) continue;
      close(pair[1]);
      _exit(read(pair[0], &pid, 1));
    }
    close(pair[1]);
    while (wait(NULL) > 0) {}
    printf("%ld\n", made);
    return made < NUMBER(2);
  } else {
    return 2;
  }
  return 0;
}
