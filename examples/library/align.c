/* Soft-DTW and its gradient, the expected alignment, from a compiled library:
 *
 *   ltlc compile examples/cookbook/dtw.ltl -o libalign.so
 *   cc examples/library/align.c -I. -L. -lalign -Wl,-rpath,. -o align && ./align
 */
#include <stdio.h>
#include <stdlib.h>

#include "libalign.h"

enum { ITEMS = 2, ROWS = 3, COLUMNS = 3 };

static void check(int32_t status) {
    if (status != LTLC_OK) {
        fprintf(stderr, "error: %s\n", ltlc_status_text(status));
        exit(1);
    }
}

int main(void) {
    const char *missing = align_missing_cpu_feature();
    if (missing) {
        fprintf(stderr, "error: this CPU lacks %s\n", missing);
        return 1;
    }

    /* The second item has two rows, and the rest of it is padding. */
    const float cost[ITEMS][ROWS][COLUMNS] = {
        {{0, 1, 4}, {1, 0, 1}, {4, 1, 0}},
        {{0, 0, 4}, {4, 4, 0}},
    };
    const int64_t rows[ITEMS] = {3, 2};
    const float ones[ITEMS] = {1, 1};
    float value[ITEMS], alignment[ITEMS][ROWS][COLUMNS];

    align_dtw_f32_args args = {
        .size = sizeof args,
        .sizes = &(align_dtw_sizes){.N = ROWS, .M = COLUMNS},
        .lengths = &(align_dtw_lengths){.N = rows},
        .end = ITEMS,
        .temperature = 0.5,
        .inputs = &(align_dtw_f32_inputs){.cost.data = &cost[0][0][0]},
        .outputs = &(align_dtw_f32_outputs){.value.data = value},
        .cotangents = &(align_dtw_f32_cotangents){.value.data = ones},
        .gradients = &(align_dtw_f32_gradients){.cost.data = &alignment[0][0][0]},
    };

    ltlc_memory needs;
    check(align_dtw_f32_forward_memory(&args, &needs));
    args.tape = malloc(args.tape_bytes = needs.tape_bytes);
    args.scratch = malloc(args.scratch_bytes = needs.scratch_bytes);
    check(align_dtw_f32_forward(&args));
    check(align_dtw_f32_backward(&args));
    free(args.tape);
    free(args.scratch);

    for (int item = 0; item < ITEMS; item++) {
        printf("value %.3f\n", value[item]);
        for (int i = 0; i < rows[item]; i++) {
            const float *row = alignment[item][i];
            printf("  %.2f %.2f %.2f\n", row[0], row[1], row[2]);
        }
    }
    return 0;
}
