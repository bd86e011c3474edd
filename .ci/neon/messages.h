/* What guest.c says to host.c over a socket. The host answers FETCH with the page, and no other. */
#include <stdint.h>
#include <unistd.h>

enum { PAGE = 4096 };
enum { FETCH, STORE, RETURN };

/* STORE is followed by `bytes` bytes. RETURN has the stage's status for its address. */
struct message {
  int64_t kind, address, bytes;
};

/* Whether all the bytes came. */
static inline int receive(int socket, void *to, int64_t bytes) {
  for (int64_t got; bytes > 0; bytes -= got, to = (char *)to + got)
    if ((got = read(socket, to, bytes)) <= 0) return 0;
  return 1;
}
