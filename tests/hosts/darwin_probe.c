/* Makes the calls that no stock program makes, and prints the name of each one that succeeds. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/clonefile.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/sysctl.h>

static int reads_arguments(int pid) {
  static char buffer[128 * 1024];
  size_t size = sizeof buffer;
  int name[] = {CTL_KERN, KERN_PROCARGS2, pid};
  return sysctl(name, 3, buffer, &size, NULL, 0) == 0;
}

static int shares_memory(void) {
  const char *name = "/ollie-probe";
  return shm_open(name, O_RDWR | O_CREAT, 0600) >= 0 && shm_unlink(name) == 0;
}

static int listens_as_java_does(int port) {
  struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
  inet_pton(AF_INET6, "::ffff:127.0.0.1", &address.sin6_addr);
  int fd = socket(AF_INET6, SOCK_STREAM, 0), off = 0;
  setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  return bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0;
}

/* The arguments are a pid, a free port, a folder, and a name for its clone. */
int main(int count, char **words) {
  struct ifaddrs *interfaces;
  if (count != 5) return 2;
  if (reads_arguments(atoi(words[1]))) puts("arguments");
  if (shares_memory()) puts("memory");
  if (clonefile(words[3], words[4], 0) == 0) puts("clone");
  if (getifaddrs(&interfaces) == 0) puts("interfaces");
  if (listens_as_java_does(atoi(words[2]))) puts("listen");
}
