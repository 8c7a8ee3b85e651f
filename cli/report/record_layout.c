/* Users have stored records of each version, so no layout can ever change. For a new one, keep a
 * copy of the old structs and point these lines at it, raise RECORD_VERSION, pin the new layout
 * too, and add its row in record_file.c. */
#include <stddef.h>

#include "cli/report/record_v1.h"

#define HOW "a stored layout has changed: see the top of this file"
#define PIN_SIZE(type, size) _Static_assert(sizeof(struct type) == (size), HOW)
#define PIN(type, member, offset, size)                                                            \
    _Static_assert(offsetof(struct type, member) == (offset) &&                                    \
                       sizeof(__typeof__(((struct type *)0)->member)) == (size),                   \
                   HOW)

_Static_assert(RECORD_VERSION == 2, HOW);
_Static_assert(STEP_WORK == 0 && STEP_GEMM == 1 && STEP_PREFETCH == 2 && STEP_KERNELS == 3 &&
                   RECORD_HOME == 255,
               HOW);

PIN_SIZE(process_id, 16);
PIN(process_id, pid, 0, 8);
PIN(process_id, started, 8, 8);

PIN_SIZE(record_process, 4472);
PIN(record_process, id, 0, 16);
PIN(record_process, job, 16, 16);
PIN(record_process, ancestors, 32, 64);
PIN(record_process, began_ns, 96, 8);
PIN(record_process, simulated, 104, 4);
PIN(record_process, driver_version, 108, 4);
PIN(record_process, cublas_version, 112, 4);
PIN(record_process, devices, 116, 4);
PIN(record_process, program, 120, 64);
PIN(record_process, host, 184, 72);
PIN(record_process, rank, 256, 24);
PIN(record_process, gpu, 280, 96);
PIN(record_process, command, 376, 1024);
PIN(record_process, preload, 1400, 1024);
PIN(record_process, policy, 2424, 1024);
PIN(record_process, disabled, 3448, 1024);

PIN_SIZE(record_shape, 336);
PIN(record_shape, ready, 0, 8);
PIN(record_shape, m, 8, 8);
PIN(record_shape, n, 16, 8);
PIN(record_shape, k, 24, 8);
PIN(record_shape, batch, 32, 8);
PIN(record_shape, weight_bytes, 40, 8);
PIN(record_shape, mode, 48, 8);
PIN(record_shape, dtype, 56, 8);
PIN(record_shape, transposes, 64, 8);
PIN(record_shape, entry, 72, 24);
PIN(record_shape, rule, 96, 48);
PIN(record_shape, count, 144, 192);

PIN_SIZE(record_step, 16);
PIN(record_step, amount, 0, 8);
PIN(record_step, shape, 8, 2);
PIN(record_step, after, 10, 2);
PIN(record_step, kind, 12, 1);
PIN(record_step, lane, 13, 1);
PIN(record_step, outcome, 14, 1);
PIN(record_step, unused, 15, 1);

PIN_SIZE(record_variant_v1, 12);
PIN(record_variant_v1, baseline_microseconds, 0, 4);
PIN(record_variant_v1, microseconds, 4, 4);
PIN(record_variant_v1, gain, 8, 4);

PIN_SIZE(record_kind_v1, 1280);
PIN(record_kind_v1, likeness, 0, 8);
PIN(record_kind_v1, is_loop, 8, 4);
PIN(record_kind_v1, size, 12, 4);
PIN(record_kind_v1, runs, 16, 8);
PIN(record_kind_v1, trials, 24, 4);
PIN(record_kind_v1, baseline, 28, 4);
PIN(record_kind_v1, chosen, 32, 4);
PIN(record_kind_v1, variants, 36, 48);
PIN(record_kind_v1, features, 84, 4);
PIN(record_kind_v1, state, 88, 24);
PIN(record_kind_v1, layers, 112, 4);
PIN(record_kind_v1, step_count, 116, 4);
PIN(record_kind_v1, all_steps, 120, 4);
PIN(record_kind_v1, steps, 128, 1152);

PIN_SIZE(record_v1, 426968);
PIN(record_v1, kinds, 263128, 163840);

PIN_SIZE(record_barrier, 96);
PIN(record_barrier, nodes, 0, 4);
PIN(record_barrier, name, 4, 92);

PIN_SIZE(record_kernels, 488);
PIN(record_kernels, count, 0, 4);
PIN(record_kernels, known, 4, 4);
PIN(record_kernels, barriers, 8, 480);

_Static_assert(OPTION_PREFETCHES == 0 && OPTION_BRANCHES == 1 && OPTION_AMOUNT == 2 &&
                   OPTION_PACE == 6 && OPTION_BLOCKS == 7 && OPTION_HINT == 8 && OPTION_PART == 9 &&
                   STEP_OF_THE_START == 10 && STEP_OF_THE_WINNER == 11,
               HOW);
_Static_assert(POLICY_BRANCHES_GEMMS == 1 && POLICY_BRANCHES_RENAMED_GEMMS == 2 &&
                   POLICY_BRANCHES_WIDE == 3 && POLICY_BRANCHES_NARROW == 4 &&
                   POLICY_BRANCHES_RENAMED == 5 && POLICY_HINT_LAST == 1 && POLICY_PART_SLICES == 1,
               HOW);

PIN_SIZE(record_arm, 36);
PIN(record_arm, variant, 0, 20);
PIN(record_arm, option, 20, 2);
PIN(record_arm, is_kept, 22, 2);
PIN(record_arm, baseline_microseconds, 24, 4);
PIN(record_arm, microseconds, 28, 4);
PIN(record_arm, gain, 32, 4);

PIN_SIZE(record_changes, 16);
PIN(record_changes, gemms, 0, 4);
PIN(record_changes, moved_gemms, 4, 4);
PIN(record_changes, moved_kernels, 8, 4);
PIN(record_changes, prefetches, 12, 4);

PIN_SIZE(record_kind, 3840);
PIN(record_kind, likeness, 0, 8);
PIN(record_kind, is_loop, 8, 4);
PIN(record_kind, size, 12, 4);
PIN(record_kind, runs, 16, 8);
PIN(record_kind, trials, 24, 4);
PIN(record_kind, arm_count, 28, 4);
PIN(record_kind, has_options, 32, 4);
PIN(record_kind, baseline, 36, 20);
PIN(record_kind, chosen, 56, 20);
PIN(record_kind, arms, 76, 1152);
PIN(record_kind, features, 1228, 4);
PIN(record_kind, state, 1232, 24);
PIN(record_kind, layers, 1256, 4);
PIN(record_kind, step_count, 1260, 4);
PIN(record_kind, all_steps, 1264, 4);
PIN(record_kind, chain_before, 1268, 4);
PIN(record_kind, chain_after, 1272, 4);
PIN(record_kind, kernels, 1276, 488);
PIN(record_kind, moved_values, 1764, 4);
PIN(record_kind, moved_bytes, 1768, 8);
PIN(record_kind, changes, 1776, 16);
PIN(record_kind, steps, 1792, 2048);

PIN_SIZE(record_additions, 952);
PIN(record_additions, held_bytes, 0, 8);
PIN(record_additions, ancestors_started, 8, 128);
PIN(record_additions, has_rank, 136, 8);
PIN(record_additions, visible_devices, 144, 768);
PIN(record_additions, async_allocator, 912, 32);
PIN(record_additions, unlaunched_changes, 944, 8);

PIN_SIZE(record, 755600);
PIN(record, magic, 0, 16);
PIN(record, version, 16, 4);
PIN(record, size, 20, 4);
PIN(record, process, 24, 4472);
PIN(record, outcomes, 4496, 576);
PIN(record, kind_count, 5072, 4);
PIN(record, kinds_left_out, 5076, 4);
PIN(record, shapes, 5080, 258048);
PIN(record, kinds, 263128, 491520);
PIN(record, additions, 754648, 952);
