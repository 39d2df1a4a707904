/* Masking the secrets of command lines. */
#include <string.h>

#include "base/os/files.h"
#include "base/secrets.h"
#include "support.h"

static void assert_line(const char *line, const char *expected)
{
    struct buffer once = {0}, twice = {0};
    secrets_add_masked_line(&once, line);
    assert_string_equal(buffer_text(&once), expected);
    secrets_add_masked_line(&twice, expected);
    assert_string_equal(buffer_text(&twice), expected);
    buffer_release(&once);
    buffer_release(&twice);
}

static void assert_word(const char *before, const char *word, const char *expected)
{
    struct buffer out = {0};
    secrets_add_masked_word(&out, (const char *[]){before, word}, 1);
    assert_string_equal(buffer_text(&out), expected);
    buffer_release(&out);
}

/* As a joined line, and as the arguments between its blanks. */
static void assert_command(const char *line, const char *expected)
{
    struct short_text copy = short_text("%s", line);
    struct buffer out = {0};
    const char *words[16];
    char *cursor = copy.text;
    for (size_t i = 0; (words[i] = text_next(&cursor, ' ')); i++) {
        buffer_add(&out, i ? " " : "");
        secrets_add_masked_word(&out, words, i);
    }
    assert_string_equal(buffer_text(&out), expected);
    buffer_clear(&out);
    for (const char *at = expected; *at; at += text_after(at, "*** ***") ? strlen("*** ") : 1)
        buffer_add_bytes(&out, at, !text_after(at, "*** ***"));
    assert_line(line, buffer_text(&out));
    buffer_release(&out);
}

static void a_name_for_a_secret_masks_its_value_in_every_form(void **state)
{
    (void)state;
    static const char *const names[] = {
        "token",      "api-key",    "api_keys",          "HF_TOKEN",        "hf-token",
        "password",   "DB_PASS",    "PGPASSWORD",        "client-secret",   "authToken",
        "MYTOKEN",    "key",        "wandb.key",         "use_auth_token",  "credentials",
        "passphrase", "API_KEY2",   "AWS_ACCESS_KEY_ID", "SECRET_KEY_BASE", "HF_TOKEN_WRITE",
        "SSHPASS",    "requirepass"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_line(PATH("a --%s=x -v", names[i]), PATH("a --%s=*** -v", names[i]));
        assert_line(PATH("a --%s x -v", names[i]), PATH("a --%s *** -v", names[i]));
        assert_line(PATH("env %s=x A=1 a", names[i]), PATH("env %s=*** A=1 a", names[i]));
        assert_word(PATH("--%s", names[i]), "x y", "***");
        assert_word("a", PATH("--%s=x 'y", names[i]), PATH("--%s=***", names[i]));
    }
}

static void what_is_no_secret_stays(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "a --max-tokens 512 --tokenizer gpt2 --num_key_value_heads 8 --max_new_tokens=9",
        "a --eos-token </s> --pad_token_id 0 --key-dim 64 --token-dropout 0.1 --sort-key loss",
        "a --token-file t.txt --password-stdin b --keyframes 3 --monkey x --tokens 7",
        "a --use-auth-token --epochs 3 --api-key",
        "TOKENIZERS_PARALLELISM=false PWD=/a ffmpeg -pass 1 -keyint_min 25 key token password b",
        "a http://host:8080/a@b ssh://git@host/r http://[::1]:80/@a s3://bucket/key me@host:a"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_line(lines[i], lines[i]);
    assert_word("--max-tokens", "512", "512");
    assert_word("--token", "--verbose", "--verbose");
    assert_word("--token=x", "data", "data");
}

static void a_script_loses_only_its_secrets(void **state)
{
    (void)state;
    assert_word("-c", "HF_TOKEN=x python a.py", "HF_TOKEN=*** python a.py");
    assert_word("-lc", "export TOKEN=x; a --key y && b", "export TOKEN=***; a --key *** && b");
    assert_word("-c", "a --password 'x y' b", "a --password '***' b");
    assert_word("-c", "a --password=\"x\\\" y\" b", "a --password=\"***\" b");
    assert_word("-c", "a --password x\\ y b", "a --password *** b");
    assert_word("-c", "a --token \\\n x b", "a --token \\\n *** b");
    assert_word("-c", "login(token='x', a=1)", "login(token='***', a=1)");
    assert_word("-c", "e[\"API_KEY\"] = \"x\"", "e[\"API_KEY\"] = \"***\"");
}

static void headers_json_and_urls_are_masked(void **state)
{
    (void)state;
    assert_word("-H", "Authorization: Bearer x", "Authorization: Bearer ***");
    assert_line("curl -H 'X-Api-Key: x' u", "curl -H 'X-Api-Key: ***' u");
    assert_line("a {\"api_key\":\"x\",\"n\":1}", "a {\"api_key\":\"***\",\"n\":1}");
    assert_line("a {\\\"token\\\": \\\"x\\\"}", "a {\\\"token\\\": \\\"***\\\"}");
    assert_line("a --db=postgres://me:x@y@host/db", "a --db=postgres://me:***@host/db");
    assert_line("a redis://:x/y@host b", "a redis://:***@host b");
    assert_line("a git+https://x@host/r", "a git+https://***@host/r");
    assert_line("a http://host/?token=x&n=1", "a http://host/?token=***&n=1");
}

static void a_password_with_blanks_is_masked_whole_in_a_joined_line(void **state)
{
    (void)state;
    assert_line("a --password x y z --port 1", "a --password *** --port 1");
    assert_line("a --api-key x model.gguf", "a --api-key *** model.gguf");
}

static void further_keys_are_masked_but_no_file_or_command(void **state)
{
    (void)state;
    assert_command("a --api-key A B C -v D", "a --api-key *** *** *** -v D");
    assert_command("a --api-key key1 key2 serve key3", "a --api-key *** *** serve key3");
    assert_command("a --key x sk-y 0123456789abcdef eyJa.b.c", "a --key *** *** *** ***");
    static const char *const others[] = {"python3", "key1.txt", "data/0123456789abcdef",
                                         "A=1",     "resnet50", "Meta-Llama-3-8B-Instruct"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_command(PATH("a --key key1 %s", others[i]), PATH("a --key *** %s", others[i]));
}

static void settings_addresses_and_signatures_are_masked(void **state)
{
    (void)state;
    assert_command("aws configure set aws_secret_access_key x",
                   "aws configure set aws_secret_access_key ***");
    assert_command("npm config set _authToken x", "npm config set _authToken ***");
    assert_command("a --dsn=me:x@y@tcp(h:1)/db b", "a --dsn=me:***@tcp(h:1)/db b");
    assert_command("a http://h/?sig=x&n=1&X-Amz-Signature=y sig=1",
                   "a http://h/?sig=***&n=1&X-Amz-Signature=*** sig=1");
}

static void a_list_of_settings_loses_only_its_secrets(void **state)
{
    (void)state;
    assert_command("a m=x,token=S,dtype=bf16", "a m=x,token=***,dtype=bf16");
    assert_command("a token=S,T,dtype=bf16", "a token=***,dtype=bf16");
    assert_command("a --export=ALL,HF_TOKEN=S,B=1,PW=S,C=2",
                   "a --export=ALL,HF_TOKEN=***,B=1,PW=***,C=2");
    assert_command("a PASSWORD=x,y=z API_KEYS=x,y== API_KEYS=a=x,b=y --token=x,y=z",
                   "a PASSWORD=*** API_KEYS=*** API_KEYS=*** --token=***");
}

static void switches_and_prose_keep_their_words(void **state)
{
    (void)state;
    static const char *const lines[] = {"a --no-password db", "a --use_auth_token True token=false",
                                        "the bearer of bad news", "a --bypass x --lowpass=3"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_command(lines[i], lines[i]);
    assert_command("a --password true --no-password=x", "a --password *** --no-password=***");
    assert_line("a bearer x", "a bearer ***");
}

/* The kernel's line is cut at a fixed length. */
static void a_line_that_is_cut_anywhere_shows_no_secret(void **state)
{
    (void)state;
    char line[] =
        "a --token QQ --key='QQ Q' -H \"Authorization: Basic QQ\" {\\\"pw\\\":\\\"QQ\\\"}";
    for (size_t length = strlen(line); length--;) {
        struct buffer out = {0};
        secrets_add_masked_line(&out, line);
        assert_null(strchr(buffer_text(&out), 'Q'));
        buffer_release(&out);
        line[length] = '\0';
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_for_a_secret_masks_its_value_in_every_form),
        cmocka_unit_test(what_is_no_secret_stays),
        cmocka_unit_test(a_script_loses_only_its_secrets),
        cmocka_unit_test(headers_json_and_urls_are_masked),
        cmocka_unit_test(a_password_with_blanks_is_masked_whole_in_a_joined_line),
        cmocka_unit_test(further_keys_are_masked_but_no_file_or_command),
        cmocka_unit_test(settings_addresses_and_signatures_are_masked),
        cmocka_unit_test(a_list_of_settings_loses_only_its_secrets),
        cmocka_unit_test(switches_and_prose_keep_their_words),
        cmocka_unit_test(a_line_that_is_cut_anywhere_shows_no_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
