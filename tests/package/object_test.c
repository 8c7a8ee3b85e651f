/* Which object an address belongs to. */
#include "shim/real/object.h"
#include "tests/unit/unit.h"

#include <stdio.h>

static int variable = 1;

TEST(the_room_between_an_objects_segments_is_not_that_object) {
    struct object program;
    struct object other;
    assert_true(
        object_at((const void *)the_room_between_an_objects_segments_is_not_that_object, &program));
    assert_true(object_at(&variable, &other));
    assert_true(other.dynamic == program.dynamic && other.load == program.load);

    uintptr_t room = program.code_begin - 4096;
    assert_in_range(room, program.begin + (1 << 20), program.end);
    assert_false(object_at((const void *)room, &other));

    assert_true(object_at(stdout, &other));
    assert_true(other.load > program.load);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_room_between_an_objects_segments_is_not_that_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
