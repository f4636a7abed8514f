/* Key files as people write them, and what the settings make of them. */
#include "tests/tls/use_key.h"

#include "src/bootstrap/ticket.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <dlfcn.h>
#include <sys/stat.h>

static struct guard read_guard(void)
{
    struct guard guard;
    cr_assert_eq(guard_read(&guard), STATUS_OK, "%s", failure_text());
    return guard;
}

static bool has_key_of(const struct guard *other)
{
    struct guard guard = read_guard();
    return guard.kind == GUARD_TLS && memcmp(guard.key, other->key, KEY_BYTES) == 0;
}

static void expect_refusal(const char *problem)
{
    struct ticket ticket;
    cr_assert_neq(ticket_make(NULL, &ticket), STATUS_OK, "A key that %s was taken", problem);
    cr_assert(strstr(failure_text(), problem) && strstr(failure_text(), "openssl rand -hex 32"),
              "%s", failure_text());
    cr_assert(!strstr(failure_text(), "0123456789"), "%s", failure_text());
}

Test(keys, copies_survive_editors_and_shells)
{
    static const char *const copies[] = {KEY "\n",
                                         KEY "\r\n",
                                         "\xef\xbb\xbf" KEY "\r\n",
                                         "\n  " KEY "\t\n\n",
                                         "\"" KEY "\" \r\n",
                                         "0123456789abcdef\r\n0123456789abcdef\r\n"};
    use_key(KEY);
    struct guard plain = read_guard();
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        use_key_bytes(copies[i], strlen(copies[i]));
        cr_assert(has_key_of(&plain), "Copy %zu differs", i);
    }
    static const uint16_t from_powershell[] = u"\ufeff" KEY "\r\n";
    use_key_bytes(from_powershell, sizeof from_powershell - sizeof *from_powershell);
    cr_assert(has_key_of(&plain));

    use_key(OTHER_KEY);
    cr_assert(!has_key_of(&plain));
    use_key(KEY "\nmore");
    cr_assert(!has_key_of(&plain));
}

Test(keys, random_bytes_may_look_like_spaces)
{
    use_key("\x9c\n \0\"\x81\x07"
            "abcdefghijklmnopqrstuvwxy");
    cr_assert_eq(read_guard().kind, GUARD_TLS);
}

Test(keys, bad_files_are_refused_with_a_way_to_make_one)
{
    static const char zeros[32], much[5000];
    use_key("0123456789abcdef0123456789abcde\r\n");
    expect_refusal("is too short");
    use_key("");
    expect_refusal("is empty");
    use_key_bytes(zeros, sizeof zeros);
    expect_refusal("is empty");
    use_key_bytes(much, sizeof much);
    expect_refusal("is too long");

    static const char *const paths[][2] = {{"/nowhere/tutti.key", "does not exist"},
                                           {"/", "is a directory"},
                                           {"/dev/urandom", "is not a regular file"},
                                           {"/proc/self/mem", "cannot be read"}};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        setenv("NCCL_TUTTI_KEY_FILE", paths[i][0], 1);
        expect_refusal(paths[i][1]);
    }
    unsetenv("NCCL_TUTTI_KEY_FILE");
    setenv("NCCL_TUTTI_TLS", "on", 1);
    expect_refusal("there is no key");
}

Test(keys, one_that_all_can_read_earns_a_warning, .init = cr_redirect_stderr)
{
    char said[512] = "";
    use_key(KEY);
    read_guard();
    cr_assert_eq(fchmod(use_key(KEY), 0644), 0);
    read_guard();
    fclose(stderr);
    cr_assert_gt(fread(said, 1, sizeof said - 1, cr_get_redirected_stderr()), 0);
    cr_assert(strstr(said, "chmod o-r") && strchr(said, '\n') == strrchr(said, '\n'), "%s", said);
}

static bool openssl_is_loaded(void)
{
    return dlopen("libssl.so.3", RTLD_LAZY | RTLD_NOLOAD);
}

Test(keys, the_settings_choose_the_guard_and_only_tls_loads_openssl)
{
    setenv("NCCL_TUTTI_CC", "off", 1);
    cr_assert_eq(read_guard().kind, GUARD_NONE);
    setenv("NCCL_TUTTI_CC", "on", 1);
    cr_assert_eq(read_guard().kind, GUARD_LOOPBACK);
    setenv("NCCL_TUTTI_TLS", "off", 1);
    cr_assert_eq(read_guard().kind, GUARD_NONE);
    use_key(KEY);
    cr_assert_eq(read_guard().kind, GUARD_NONE);
    cr_assert(!openssl_is_loaded());

    unsetenv("NCCL_TUTTI_TLS");
    cr_assert_eq(read_guard().kind, GUARD_TLS);
    setenv("NCCL_TUTTI_CC", "off", 1);
    cr_assert_eq(read_guard().kind, GUARD_TLS);
    cr_assert(openssl_is_loaded() && !dlsym(RTLD_DEFAULT, "SSL_new"));
}

Test(keys, no_id_depends_on_its_key)
{
    struct ticket first, second;
    setenv("NCCL_COMM_ID", "127.0.0.1:4000", 1);
    use_key(KEY);
    cr_assert_eq(ticket_make_or_look_up(&first), STATUS_OK);
    use_key(OTHER_KEY);
    cr_assert_eq(ticket_make_or_look_up(&second), STATUS_OK);
    cr_assert_eq(first.guard, GUARD_TLS);
    cr_assert_arr_eq(&first, &second, sizeof first);
}
