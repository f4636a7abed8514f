/* The two ends of one stream under TLS. */
#include "tests/tls/use_key.h"

#include "src/bootstrap/wire.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

TestSuite(streams, .timeout = 300);

static struct guard guard;
static struct stream caller, callee;
static const struct door door = {&guard, {{1, 2}}, DOOR_TREE, 3};

static ssize_t say(struct stream stream, char byte)
{
    return stream_send(stream, &(struct iovec){&byte, 1}, 1);
}

/* Gives the byte, or minus errno. */
static int hear(struct stream stream)
{
    char byte = 0;
    return stream_receive(stream, &(struct iovec){&byte, 1}, 1) < 0 ? -errno : byte;
}

/* Leaves the callee to hear of it. */
static void call(struct door called)
{
    int ends[2];
    use_key(KEY);
    cr_assert_eq(guard_read(&guard), STATUS_OK, "%s", failure_text());
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    caller = stream_open(ends[0], &called, true);
    callee = stream_open(ends[1], &door, false);
    cr_assert_eq(say(caller, 'a'), 1);
}

static void connect_ends(void)
{
    call(door);
    cr_assert(hear(callee) == -EAGAIN && stream_flush(caller) && hear(callee) == 'a');
}

static int waiting_for(struct stream stream)
{
    int bytes = -1;
    ioctl(stream.socket, FIONREAD, &bytes);
    return bytes;
}

Test(streams, are_bound_to_the_job_and_the_listener)
{
    const struct door others[] = {{&guard, {{0, 2}}, DOOR_TREE, 3},
                                  {&guard, {{1, 0}}, DOOR_TREE, 3},
                                  {&guard, {{1, 2}}, DOOR_MAILBOX, 3},
                                  {&guard, {{1, 2}}, DOOR_TREE, 4}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        call(others[i]);
        cr_assert_eq(hear(callee), -EKEYREJECTED);
        cr_assert_eq(hear(caller), -EKEYREJECTED);
        stream_hang_up(&caller);
        stream_hang_up(&callee);
    }
}

/* The answer has the extensions key_share and pre_shared_key, and no ticket follows it. */
Test(streams, exchange_an_ephemeral_key_and_no_ticket)
{
    enum { EXTENSIONS = 5 + 4 + 2 + 32 + 1 + 2 + 1 + 2, PRE_SHARED_KEY = 41, KEY_SHARE = 51 };
    uint8_t answer[4096];
    uint64_t seen = 0;
    call(door);
    cr_assert_eq(hear(callee), -EAGAIN);
    cr_assert_gt(recv(caller.socket, answer, sizeof answer, MSG_PEEK), EXTENSIONS);
    for (int at = EXTENSIONS; at < 5 + (answer[3] << 8 | answer[4]);
         at += 4 + (answer[at + 2] << 8 | answer[at + 3]))
        seen |= UINT64_C(1) << answer[at + 1] % 64;
    cr_assert(seen >> PRE_SHARED_KEY & seen >> KEY_SHARE & 1);
    cr_assert(stream_flush(caller) && hear(callee) == 'a');
    cr_assert_eq(waiting_for(caller), 0);
}

Test(streams, renew_their_keys_as_they_go)
{
    connect_ends();
    say(callee, 'b');
    int plain = waiting_for(caller), renewals = 0, wrong = hear(caller) != 'b';
    for (int i = 0; i < 2 * TLS_RECORDS_PER_KEY; i++) {
        say(callee, (char)(1 + i % 100));
        renewals += waiting_for(caller) > plain;
        wrong += hear(caller) != 1 + i % 100;
        if (waiting_for(caller))
            wrong += hear(caller) != -EAGAIN;
    }
    cr_assert(wrong == 0 && renewals == 2, "%d wrong, %d renewals", wrong, renewals);
}

Test(streams, raise_no_sigpipe_and_deliver_last_words)
{
    connect_ends();
    say(callee, 'z');
    stream_hang_up(&callee);
    cr_assert(say(caller, 'b') == -1 && errno == EPIPE);
    cr_assert_eq(hear(caller), 'z');
    cr_assert_eq(hear(caller), 0);
}
