/* sidestream completion: prints a shell's script, the same that the packages install. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

#define EMBED_SCRIPT(shell)                                                                        \
    __asm__(".pushsection .rodata\n" #shell "_script:\n"                                           \
            ".incbin \"cli/completion/sidestream." #shell "\"\n.byte 0\n.popsection");             \
    extern const char shell##_script[] __attribute__((visibility("hidden")))

EMBED_SCRIPT(bash);
EMBED_SCRIPT(zsh);
EMBED_SCRIPT(fish);

static int completion(const struct arguments *arguments) {
    static const struct {
        const char *shell, *text;
    } scripts[] = {{"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}};
    const char *shell = arguments->operands[0];
    for (size_t i = 0; i < sizeof scripts / sizeof *scripts; i++) {
        if (strcmp(shell, scripts[i].shell) == 0) {
            fputs(scripts[i].text, stdout);
            return EXIT_SUCCESS;
        }
    }
    refuse_usage(arguments, "there is no completion for %s", shell);
    return EXIT_TROUBLE;
}

static struct command completion_command = {
    .name = "completion",
    .rank = 80,
    .summary = "print the script with which a shell completes this command",
    .synopsis = "bash | zsh | fish",
    .details = "The Debian package installs these scripts. Otherwise, add one line to the shell's\n"
               "start-up file; in zsh, after compinit:\n\n"
               "  ~/.bashrc                   source <(sidestream completion bash)\n"
               "  ~/.zshrc                    source <(sidestream completion zsh)\n"
               "  ~/.config/fish/config.fish  sidestream completion fish | source\n",
    .exit_status = "0, or 2 for any other shell.\n",
    .operand = "shell",
    .main = completion,
};
REGISTER_COMMAND(completion_command)
