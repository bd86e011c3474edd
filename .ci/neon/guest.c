/* Runs a stage on the memory of another process. Each page is fetched when it first faults, at the
   same address, and the bytes that changed are sent back at the end. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "messages.h"

int64_t ltlc_stage(int64_t frame);

/* A page as it came. */
struct fetched {
  struct fetched *next;
  char *page;
  char bytes[PAGE];
};
static struct fetched *pages;

/* Only the stage faults, and it calls nothing, so the handler may call anything. */
static void fetch(int signal, siginfo_t *fault, void *context) {
  struct fetched *it = malloc(sizeof *it);
  *it = (struct fetched){pages, (char *)((int64_t)fault->si_addr & -PAGE)};
  pages = it;
  struct message ask = {FETCH, (int64_t)it->page};
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  if (write(1, &ask, sizeof ask) != sizeof ask || !receive(0, it->bytes, PAGE) ||
      mmap(it->page, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) != it->page)
    _exit(1);
  memcpy(it->page, it->bytes, PAGE);
}

int main(int count, char **arguments) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = fetch, .sa_flags = SA_SIGINFO}, NULL);
  int64_t status = ltlc_stage(atoll(arguments[1]));
  for (struct fetched *it = pages; it; it = it->next) {
    for (int start = 0, end; start < PAGE; start = end + 1) {
      for (end = start; end < PAGE && it->page[end] != it->bytes[end];) end++;
      if (end == start) continue;
      fwrite(&(struct message){STORE, (int64_t)it->page + start, end - start}, sizeof(struct message), 1, stdout);
      fwrite(it->page + start, 1, end - start, stdout);
    }
  }
  fwrite(&(struct message){RETURN, status}, sizeof(struct message), 1, stdout);
}
