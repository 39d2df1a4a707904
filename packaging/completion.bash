# shellcheck shell=bash
# Bash completion for ergtop. Commands, options and their choices are read from its --help.

_ergtop_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# Prints what the help calls an option's value. Fails if the next word is no value of it.
_ergtop_value_name() {
    local pattern=" ($1|$1, --[a-z-]+) ([A-Z][^[:space:]]*|[a-z]+\\|[a-z|]+)"
    [[ $1 =~ ^--?[a-z][a-z-]*$ && $options =~ $pattern ]] && echo "${BASH_REMATCH[2]}"
}

_ergtop_read_help() {
    help=$("$program" "$@" --help 2>/dev/null)
    options=${help#*Options:}
    options=${options%Examples:*}
}

_ergtop_offer_value() {
    case $1 in
    *\|*) _ergtop_offer -W "${1//|/ }" ;;
    DIR) compopt -o filenames 2>/dev/null; _ergtop_offer -d ;;
    FILE | PREFIX) compopt -o default 2>/dev/null ;;
    esac
}

_ergtop_offer_machines() {
    local machines=${options#*--demo*\(}
    machines=${machines%%\)*}
    _ergtop_offer -W "${machines//,/}"
}

# Completes the command that `run` is given, which begins at this word.
_ergtop_hand_over() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        _ergtop_offer -c
    else
        compopt -o default 2>/dev/null
    fi
}

_ergtop_offer_word() {
    case $command:$current in
    *:-*) _ergtop_offer -W "$(sed -En 's/^  (-.,|   ) (--[a-z-]+).*/\2/p' <<<"$options")" ;;
    :* | help:*) _ergtop_offer -W "help $(sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$help")" ;;
    run:*) _ergtop_hand_over "$COMP_CWORD" ;;
    as:*) _ergtop_offer -W "$(sed -n 's/^  ergtop as \([a-z_]*\) .*/\1/p' <<<"$help")" ;;
    *) [[ ${help%%$'\n'*} != *FILE* ]] || compopt -o default 2>/dev/null ;;
    esac
}

# Bash makes a word of each = and :, as in --demo=arc and -d 0000:03:00.0.
_ergtop_is_joined() {
    [[ ${COMP_WORDS[$1]} == [=:] || ${COMP_WORDS[$1 - 1]} == [=:] ]]
}

_ergtop() {
    local program=${1/#\~/$HOME} current=$2 command='' help options value i
    COMPREPLY=()
    _ergtop_read_help
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ $command == run && ${COMP_WORDS[i]} == -- ]]; then
            _ergtop_hand_over $((i + 1))
            return
        elif [[ ${COMP_WORDS[i]} == -* ]] || _ergtop_is_joined "$i" ||
            _ergtop_value_name "${COMP_WORDS[i - 1]}" >/dev/null; then
            continue
        fi
        case $command in
        '') command=${COMP_WORDS[i]} && _ergtop_read_help "$command" ;;
        run) _ergtop_hand_over "$i"; return ;;
        as) return ;;
        esac
    done

    local option=${COMP_WORDS[COMP_CWORD - 1]}
    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ $option == --demo ]] && _ergtop_is_joined "$COMP_CWORD"; then
        _ergtop_offer_machines
    elif value=$(_ergtop_value_name "$option"); then
        _ergtop_offer_value "$value"
    else
        _ergtop_offer_word
    fi
}

complete -F _ergtop ergtop
