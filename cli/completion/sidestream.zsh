#compdef sidestream
# Completes sidestream in zsh. The command itself says what may come next.

_sidestream() {
    local -a answer candidates
    local program=${(Q)words[1]/#\~\//$HOME/} result=1
    answer=(${(f)"$(command $program __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})

    if [[ $answer[1] == 'program '* ]]; then
        local skipped=${answer[1]#program }
        shift $skipped words
        (( CURRENT -= skipped ))
        _normal
        return
    fi

    compset -P 1 '--[^=]##='
    candidates=(${${answer[2,-1]%$'\t'}/$'\t'/:})
    _describe sidestream candidates && result=0
    case $answer[1] in
    (files) _files && result=0 ;;
    (folders) _files -/ && result=0 ;;
    (commands) _cmdstring && result=0 ;;
    esac
    return result
}

# Found in fpath, this file is the function's first call. Otherwise it was sourced.
if [[ $funcstack[1] == _sidestream ]]; then
    _sidestream "$@"
else
    compdef _sidestream sidestream
fi
