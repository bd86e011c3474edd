/* A stage that runs the program GUEST under QEMU, and lends it this process's memory. An access to
   a page that is not mapped here faults here, so guard pages work. */
#define _GNU_SOURCE
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "messages.h"

__asm__(".section .rodata\nguest: .incbin \"" GUEST "\"\nguest_end:\n.text");
extern const char guest[] __attribute__((visibility("hidden"))), guest_end[] __attribute__((visibility("hidden")));

static void require(int holds, const char *what) {
  if (!holds) fprintf(stderr, "cannot run NEON code: %s failed\n", what), abort();
}

int64_t ltlc_stage(int64_t frame) {
  int program = memfd_create("guest", MFD_CLOEXEC), ends[2];
  require(write(program, guest, guest_end - guest) == guest_end - guest, "writing the program");
  require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "socketpair");
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], 0);
  posix_spawn_file_actions_adddup2(&files, ends[1], 1);
  posix_spawn_file_actions_adddup2(&files, program, 3);
  char address[24];
  sprintf(address, "%ld", frame);
  /* The legacy layout keeps QEMU's own mappings far from the addresses that the guest must take. */
  char *command[] = {"setarch", "-RL", "qemu-aarch64", "-cpu", "cortex-a53", "/proc/self/fd/3", address, NULL};
  pid_t child;
  require(!posix_spawnp(&child, command[0], &files, NULL, command, environ), "starting QEMU");
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]), close(program);

  FILE *from_guest = fdopen(ends[0], "r");
  struct message said;
  for (;;) {
    require(fread(&said, sizeof said, 1, from_guest), "the guest");
    if (said.kind == RETURN) break;
    char page[PAGE];
    if (said.kind == FETCH) {
      require(write(ends[0], memcpy(page, (void *)said.address, PAGE), PAGE) == PAGE, "sending a page");
    } else {
      require(fread(page, said.bytes, 1, from_guest), "the guest");
      memcpy((void *)said.address, page, said.bytes);
    }
  }
  fclose(from_guest);
  waitpid(child, NULL, 0);
  return said.address;
}
