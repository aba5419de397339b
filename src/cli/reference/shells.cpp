#include "base/text.hpp"
#include "cli/reference/reference.hpp"

namespace drover::cli {
namespace {

// Bash splits "--mem=8G" into three words, and replaces only what follows the "=".
constexpr std::string_view bash_script = R"script(# Completion of drover for bash.
_drover() {
    local current=$2 kind word
    local -a words=()
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || words+=("$word")
    done
    COMPREPLY=()
    {
        read -r kind
        while IFS=$'\t' read -r word _; do COMPREPLY+=("$word"); done
    } < <("${1/#\~\//$HOME/}" completion --words -- "${words[@]}" "$current" 2>/dev/null)
    case $kind in
        files) compopt -o default ;;
        directories) compopt -o dirnames ;;
        commands)
            compopt -o filenames
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
            ;;
    esac
}
complete -F _drover drover
)script";

constexpr std::string_view zsh_script = R"script(#compdef drover
_drover() {
    local -a lines before=("${(@Q)words[2,CURRENT-1]}")
    if compset -P 1 '--[^=]##='; then before+=("${IPREFIX%=}"); fi
    lines=("${(@f)$(${(Q)words[1]/#\~\//$HOME/} completion --words -- "${before[@]}" "$PREFIX" 2>/dev/null)}")
    case $lines[1] in
        files) _files ;;
        directories) _files -/ ;;
        commands) _command_names -e ;;
        words)
            shift lines
            lines=("${(@)${(@)lines%$'\t'}/$'\t'/:}")
            _describe drover lines
            ;;
    esac
}
if [[ $funcstack[1] == _drover ]]; then _drover "$@"; else compdef _drover drover; fi
)script";

constexpr std::string_view fish_script = R"script(# Completion of drover for fish.
function __drover_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l option (string match -r -- '^--[^=]+=' "$current")
    if set -q option[1]
        set -a words (string trim -r -c = -- $option)
        set current (string replace -- $option '' "$current")
    end
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -e words[1]
    set -l lines ($program completion --words -- $words "$current" 2>/dev/null)
    switch "$lines[1]"
        case files
            set lines (__fish_complete_path "$current")
        case directories
            set lines (__fish_complete_directories "$current")
        case commands
            set lines (complete -C "$current")
        case '*'
            set -e lines[1]
    end
    string join \n -- "$option"$lines
end
complete -c drover -f -a '(__drover_complete)'
)script";

}  // namespace

std::string_view completion_script(std::string_view shell) {
    if (shell == "bash") return bash_script;
    if (shell == "zsh") return zsh_script;
    if (shell == "fish") return fish_script;
    refuse("completion takes one of: bash, zsh, fish");
}

}  // namespace drover::cli
