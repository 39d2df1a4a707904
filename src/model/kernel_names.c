#include "model/kernel_names.h"

#include <string.h>

#include "base/array.h"

enum {
    LONGEST_WORD = 200
};

static const char WORD_CHARACTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
static const char NO_NAMESPACE[] = "(anonymous namespace)::";

/* A template's name has its type, which may be "std::enable_if<(N)>(0), void>::type". */
static const char *pass_type(const char *name)
{
    const char *ending = text_after(name, "std::enable_if<") ? strstr(name, ">::type ") : NULL;
    const char *rest = ending ? text_after(ending, ">::type ") : text_after(name, "void ");
    return rest ? rest : name;
}

/* Passes the type and the namespaces. */
static const char *find_function(const char *name)
{
    for (const char *word = pass_type(name);;) {
        const char *next = text_after(word, NO_NAMESPACE);
        next = next ? next : text_after(word + strspn(word, WORD_CHARACTERS), "::");
        if (!next)
            return word;
        word = next;
    }
}

bool kernel_communicates(const char *name)
{
    /* After the libraries' come those of PyTorch's symmetric memory, and vLLM's. */
    static const char *const starts[] = {"nccl",
                                         "rccl",
                                         "mscclKernel",
                                         "multimem_all_",
                                         "one_shot_all_reduce",
                                         "two_shot_all_reduce",
                                         "cross_device_reduce"};
    const char *function = find_function(name);
    const char *mangled = text_after(function, "_Z");
    function = mangled ? mangled + strspn(mangled, "0123456789") : function;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_after(function, starts[i]))
            return true;
    }
    return false;
}

/* PyTorch has a few kernels for all its small operators, and passes the operator as an argument. */
static bool tells_operator(const char *word, size_t length)
{
    static const char *const wrappers[] = {
        "gpu_kernel_impl", "AUnaryFunctor", "BUnaryFunctor", "BinaryFunctor",
        "BinaryOp",        "ReduceOp",      "func_wrapper",  "TensorList",
        "BFloat16",        "Half",          "OpaqueType",    "__"};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        if (text_after(word, wrappers[i]))
            return false;
    }
    bool is_plain = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789") == length;
    return !is_plain && !text_after(word + length, "::");
}

/* NULL if there is none before the arguments end. */
static const char *find_telling_argument(const char *text)
{
    for (int depth = 1; *text && depth;) {
        size_t length = strspn(text, WORD_CHARACTERS);
        if (length && tells_operator(text, length))
            return text;
        depth += (*text == '<') - (*text == '>');
        text += length ? length : 1;
    }
    return NULL;
}

static int shown_length(const char *word)
{
    size_t length = strspn(word, WORD_CHARACTERS);
    return length < LONGEST_WORD ? (int)length : LONGEST_WORD;
}

struct short_text kernel_short_name(const char *name)
{
    const char *function = find_function(name), *end = function + strspn(function, WORD_CHARACTERS);
    if (end == function || (*end != '<' && *end != '('))
        return short_text("%.*s", 2 * LONGEST_WORD, name);
    if (*end == '(')
        return short_text("%.*s", shown_length(function), function);
    const char *argument = find_telling_argument(end + 1);
    return short_text("%.*s<%.*s>", shown_length(function), function,
                      argument ? shown_length(argument) : 3, argument ? argument : "...");
}
