/* The list of scenarios. */
#ifndef SIDESTREAM_TESTS_SCENARIOS_H
#define SIDESTREAM_TESTS_SCENARIOS_H

#include "tests/scenarios/forms.h"
#include "tests/scenarios/kit.h"

enum {
    MOST_NODES = 128
};

/* Each runs twice as NAME-eager, and is captured and replayed twice as NAME-graph. */
#define WORKLOADS(X)                                                                               \
    FORM_WORKLOADS(X)                                                                              \
    X(independent)                                                                                 \
    X(independent_default_pool)                                                                    \
    X(independent_lt)                                                                              \
    X(hazards)                                                                                     \
    X(blocks)                                                                                      \
    X(entry_points)                                                                                \
    X(handle_state)                                                                                \
    X(device_scalars)                                                                              \
    X(mantissa_count)                                                                              \
    X(lt_operands)                                                                                 \
    X(bias_copies)                                                                                 \
    X(transfer_hazards)                                                                            \
    X(flag_writes)                                                                                 \
    X(small_results)                                                                               \
    X(layers)                                                                                      \
    X(kernels)                                                                                     \
    X(reused_buffers)                                                                              \
    X(long_run)                                                                                    \
    X(random_calls)

#define PROGRAMS(X)                                                                                \
    FORM_PROGRAMS(X)                                                                               \
    X(bad_arguments)                                                                               \
    X(bad_lt_arguments)                                                                            \
    X(observers)                                                                                   \
    X(legacy_order)                                                                                \
    X(per_thread_order)                                                                            \
    X(per_thread_symbols)                                                                          \
    X(every_device)                                                                                \
    X(eager_beside_capture)                                                                        \
    X(unrelated_streams)                                                                           \
    X(stream_attributes)                                                                           \
    X(high_priority)                                                                               \
    X(threads)                                                                                     \
    X(threads_take_turns)                                                                          \
    X(frees)                                                                                       \
    X(aliases)                                                                                     \
    X(device_reset)                                                                                \
    X(own_contexts)                                                                                \
    X(stream_reuse)                                                                                \
    X(handle_reuse)                                                                                \
    X(address_reuse)                                                                               \
    X(managed_weights)                                                                             \
    X(managed_loop)                                                                                \
    X(eager_loop)                                                                                  \
    X(eager_loop_changes)                                                                          \
    X(eager_loop_unmapped)                                                                         \
    X(eager_loop_pooled)                                                                           \
    X(eager_loop_reset)                                                                            \
    X(own_kernels)                                                                                 \
    X(own_kernels_loaded_late)                                                                     \
    X(own_remapped_upload)                                                                         \
    X(own_experts)                                                                                 \
    X(own_tensor_maps)                                                                             \
    X(own_nodes)                                                                                   \
    X(own_mapped_weights)                                                                          \
    X(own_pooled_weights)                                                                          \
    X(threads_on_devices)                                                                          \
    X(green_streams)                                                                               \
    X(green_context_destroyed)                                                                     \
    X(graph_shape)                                                                                 \
    X(graph_update)                                                                                \
    X(graph_exec_edit)                                                                             \
    X(graph_node_edit)                                                                             \
    X(graph_many_edits)                                                                            \
    X(graph_node_replaced)                                                                         \
    X(graph_edge_edit)                                                                             \
    X(graph_disabled_node)                                                                         \
    X(graph_refused_update)                                                                        \
    X(graph_clones)                                                                                \
    X(graph_child)                                                                                 \
    X(graph_captured_in_parts)                                                                     \
    X(graph_captured_after_edit)                                                                   \
    X(graph_captured_into_child)                                                                   \
    X(captures_interleaved)                                                                        \
    X(threads_capturing)                                                                           \
    X(graph_with_fork)                                                                             \
    X(graph_with_allocation)                                                                       \
    X(graphs_at_once)                                                                              \
    X(graphs_at_once_default_pools)                                                                \
    X(reused_buffers_default_pool)                                                                 \
    X(reused_buffers_at_once)                                                                      \
    X(reused_buffers_edited)                                                                       \
    X(reused_buffers_large)                                                                        \
    X(reused_buffers_beside_a_branch)                                                              \
    X(graph_after_warm_up)                                                                         \
    X(graph_then_larger_workspace)                                                                 \
    X(graph_sleep_and_wake)                                                                        \
    X(graph_free_after_update)                                                                     \
    X(graph_alias_later)                                                                           \
    X(graph_free_midway)                                                                           \
    X(graph_with_condition)                                                                        \
    X(graph_exported_before_instantiating)                                                         \
    X(graph_exported_after_instantiating)                                                          \
    X(batched_copies)

/* These end badly, or need the simulator's cooperation, and so are not listed for a GPU. */
#define SPECIAL_PROGRAMS(X)                                                                        \
    X(quick_exit_after_work)                                                                       \
    X(killed_after_work)                                                                           \
    X(stats_file_abuse)                                                                            \
    X(forked_children)                                                                             \
    X(programmatic_launch)                                                                         \
    X(stalled_stream)                                                                              \
    X(stalled_stream_destroyed)                                                                    \
    X(waiting_collective)                                                                          \
    X(fork_while_busy)                                                                             \
    X(exit_with_work_pending)                                                                      \
    X(exec_with_work_pending)                                                                      \
    X(destroy_beside_capture)                                                                      \
    X(destroy_beside_capture_elsewhere)                                                            \
    X(barriers_on_another_device)                                                                  \
    X(every_last_byte)                                                                             \
    X(shortage_in_capture)                                                                         \
    X(shortage_after_capture)                                                                      \
    X(unmap_beside_collective)                                                                     \
    X(copy_from_another_device)                                                                    \
    X(many_streams)                                                                                \
    X(per_thread_beside_capture)                                                                   \
    X(step_by_step)                                                                                \
    X(pytorchs_kernels)                                                                            \
    X(kernels_on_reused_buffers)                                                                   \
    X(doubtful_kernels)                                                                            \
    X(kernels_exported_late)                                                                       \
    X(kernels_on_seeded_data)                                                                      \
    X(reused_buffers_for_long)                                                                     \
    X(reused_buffers_in_many_graphs)                                                               \
    X(reused_buffers_watched)                                                                      \
    X(reused_buffers_on_seeded_data)                                                               \
    X(fused_layers)                                                                                \
    X(fused_layers_of_two_sizes)                                                                   \
    X(ragged_experts)                                                                              \
    X(long_decode)                                                                                 \
    X(eager_decode)                                                                                \
    X(eager_experts)                                                                               \
    X(experts_beside_other_streams)                                                                \
    X(polled_flag)                                                                                 \
    X(capture_with_an_intruder)                                                                    \
    X(captures_beside_a_loop)                                                                      \
    X(eager_requests)                                                                              \
    X(growing_context)                                                                             \
    X(shared_weights)                                                                              \
    X(two_ranks)                                                                                   \
    X(like_graphs)                                                                                 \
    X(room_only_later)                                                                             \
    X(failed_capture)                                                                              \
    X(full_card)

#define DECLARE_WORKLOAD(name) workload name;
#define DECLARE_PROGRAM(name) void name(void);
WORKLOADS(DECLARE_WORKLOAD)
PROGRAMS(DECLARE_PROGRAM)
SPECIAL_PROGRAMS(DECLARE_PROGRAM)

/* What a workload may not do while it is being captured. */
void prepare_lt(void);
void prepare_kernels(void);

/* The second argument on the command line, for the scenarios that vary. */
extern uint64_t program_seed;

#endif
