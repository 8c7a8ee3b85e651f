# shellcheck shell=bash
# Completes sidestream in bash. The command itself says what may come next.

_sidestream() {
    # Bash also splits at = and :, so the pieces with no space between them are joined again.
    local rest=${COMP_LINE:0:COMP_POINT} words=() starts=() i space piece
    for ((i = 0; i <= COMP_CWORD; i++)); do
        space=${rest%%[![:space:]]*}
        rest=${rest:${#space}}
        piece=${rest:0:${#COMP_WORDS[i]}}
        rest=${rest:${#piece}}
        if [[ $space ]] || ((i == 0)); then
            words+=("$piece")
            starts+=("$i")
        else
            words[-1]+=$piece
        fi
    done

    local kind='' first word
    COMPREPLY=()
    {
        read -r kind first
        while read -r word _; do
            [[ $word != "$2"* ]] || COMPREPLY+=("$word")
        done
    } < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)

    if [[ $kind == program ]]; then
        # Only bash-completion can hand over to another program's completion.
        if declare -F _command_offset >/dev/null; then
            _command_offset "${starts[first]}"
            return
        fi
        ((first == ${#words[@]} - 1)) && kind=commands || kind=files
    fi
    case $kind in
    files) compopt -o default ;;
    folders) compopt -o default -o plusdirs ;;
    commands)
        compopt -o default
        [[ $2 == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2")
        ;;
    esac
}

complete -F _sidestream sidestream
