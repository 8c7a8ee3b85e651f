# Completes sidestream in fish. The command itself says what may come next.

function __sidestream_answer
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    command -q -- $program; and command $program __complete $words[2..] "$current" 2>/dev/null
end

function __sidestream_candidates
    set -l answer (__sidestream_answer)
    set -l current (commandline -ct)
    set -l option (string match -r -- '^--[^=]+=' "$current")
    set -l value (string replace -r -- '^--[^=]+=' '' "$current")
    switch "$answer[1]"
        case 'program *'
            set -l words (commandline -opc)
            set -e words[1..(string split ' ' -- $answer[1])[2]]
            complete -C (string join ' ' -- (string escape -- $words) "$current")
        case commands
            string join \n -- "$option"(complete -C "$value")
        case folders
            string join \n -- "$option"(__fish_complete_directories "$value")
    end
    string join \n -- "$option"$answer[2..]
end

complete -c sidestream -f -a '(__sidestream_candidates)'
complete -c sidestream -F -n 'contains files (__sidestream_answer)'
