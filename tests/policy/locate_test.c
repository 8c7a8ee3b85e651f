/* Finding the policy file. Each test starts in a folder that is also its home. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/policy/support.h"

static char home[PATH_MAX];

static const char *under_home(const char *name) {
    static char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", home, name);
    return path;
}

static void put_policy_in(const char *folder) {
    mkdir(folder, S_IRWXU);
    assert_int_equal(chdir(folder), 0);
    assert_int_equal(mkdir("sidestream", S_IRWXU), 0);
    assert_int_equal(close(creat("sidestream/policy.ini", S_IRUSR)), 0);
    assert_int_equal(chdir(home), 0);
}

static int enter_home(void **state) {
    (void)state;
    snprintf(home, sizeof home, "/tmp/sidestream-test-XXXXXX");
    return !mkdtemp(home) || chdir(home) || setenv("HOME", home, 1) ||
           unsetenv("XDG_CONFIG_HOME") || unsetenv("SIDESTREAM_POLICY");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_home(void **state) {
    (void)state;
    return chdir("/") || nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void expect_found(const char *expected) {
    char path[PATH_MAX];
    assert_true(policy_locate(path, sizeof path));
    assert_string_equal(path, expected);
}

static void expect_the_system_policy_or_none(void) {
    static const char system_policy[] = "/etc/sidestream/policy.ini";
    char path[PATH_MAX];
    if (access(system_policy, F_OK) == 0) {
        expect_found(system_policy);
    } else {
        assert_false(policy_locate(path, sizeof path));
    }
}

static void the_variable_wins_even_if_its_file_is_missing(void **state) {
    (void)state;
    put_policy_in(".config");
    setenv("SIDESTREAM_POLICY", "missing.ini", 1);
    expect_found("missing.ini");
    setenv("SIDESTREAM_POLICY", "", 1);
    expect_found(under_home(".config/sidestream/policy.ini"));
}

static void xdg_config_home_replaces_the_home_folder(void **state) {
    (void)state;
    put_policy_in(".config");
    setenv("XDG_CONFIG_HOME", under_home("xdg"), 1);
    expect_the_system_policy_or_none();
    put_policy_in("xdg");
    expect_found(under_home("xdg/sidestream/policy.ini"));
}

static void the_working_directory_is_never_searched(void **state) {
    (void)state;
    put_policy_in(".");
    put_policy_in(".config");
    setenv("XDG_CONFIG_HOME", ".", 1);
    setenv("HOME", ".", 1);
    expect_the_system_policy_or_none();
    unsetenv("HOME");
    expect_the_system_policy_or_none();
}

#define TEST_AT_HOME(test) cmocka_unit_test_setup_teardown(test, enter_home, remove_home)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_AT_HOME(the_variable_wins_even_if_its_file_is_missing),
        TEST_AT_HOME(xdg_config_home_replaces_the_home_folder),
        TEST_AT_HOME(the_working_directory_is_never_searched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
