# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_pi_perm_global_optspecs
    string join \n c= h/help V/version
end

function __fish_pi_perm_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_pi_perm_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_pi_perm_using_subcommand
    set -l cmd (__fish_pi_perm_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c pi-perm -n "__fish_pi_perm_needs_command" -s c -d 'Run a script, as a shell does; further words become $0, $1 and so on' -r
complete -c pi-perm -n "__fish_pi_perm_needs_command" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -s V -l version -d 'Print version'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "exec" -d 'Decide on a command, and run it in its sandbox'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "profile" -d 'Print the sandbox that exec would build, and run nothing'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "explain" -d 'Say which paths in a failed command\'s output the policy really denies'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "doctor" -d 'Try each promise on this host, and say what holds and how'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "read-only" -d 'Run a program in the read-only sandbox, to ask it for its registry'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "check" -d 'Decide about a command and explain why; run nothing'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "status" -d 'Show the mode, workspace, settings and config files in force here'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "mode" -d 'List the modes, or choose one'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "zone" -d 'List the zones\' profiles, or give a zone another in the current mode'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "rules" -d 'List the rules and where each comes from, or add or remove one'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "trust" -d 'Let this project\'s config files, as they are now, loosen the policy'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "import" -d 'Copy the settings of other permission extensions and Claude Code into pi-perm\'s config'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "test" -d 'Check a table of commands against the decisions that you expect'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "grant" -d 'Allow something ahead of time, and print the grant\'s file'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "grants" -d 'List or revoke grants'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "log" -d 'Show what was decided'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "undo" -d 'Put back what commands changed'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "diff" -d 'Show what a command changed, as a unified diff'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "install" -d 'Install the extension that makes pi-perm Pi\'s backend'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "uninstall" -d 'Remove that extension'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "pi" -d 'What the Pi extension calls'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "completions" -d 'Print a completion script for a shell'
complete -c pi-perm -n "__fish_pi_perm_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand exec" -l mode -d 'The mode, instead of the configured one' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand exec" -l workspace -d 'A further folder to work in' -r -F
complete -c pi-perm -n "__fish_pi_perm_using_subcommand exec" -l grant -d 'A grant to present, as printed by `pi-perm grant`' -r -F
complete -c pi-perm -n "__fish_pi_perm_using_subcommand exec" -l task -d 'What the user asked for, so that the judge can weigh the command against it' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand exec" -l shell -d 'The shell for a script, instead of bash' -r -F
complete -c pi-perm -n "__fish_pi_perm_using_subcommand exec" -l prelude -d 'The user\'s own shell set-up, which runs in the sandbox before the script and is not judged' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand exec" -l trace -d 'Afterwards list all that was refused, reads too, and the rules that would allow it'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand exec" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand profile" -l mode -d 'The mode, instead of the configured one' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand profile" -l workspace -d 'A further folder to work in' -r -F
complete -c pi-perm -n "__fish_pi_perm_using_subcommand profile" -l os -d 'The system to show the sandbox of, instead of this one' -r -f -a "macos\t''
linux\t''"
complete -c pi-perm -n "__fish_pi_perm_using_subcommand profile" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand explain" -l mode -d 'The mode, instead of the configured one' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand explain" -l workspace -d 'A further folder to work in' -r -F
complete -c pi-perm -n "__fish_pi_perm_using_subcommand explain" -l command -d 'The command that failed, to make the grants for' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand explain" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand doctor" -l try-connect -d 'Only try to connect to this Unix socket' -r -F
complete -c pi-perm -n "__fish_pi_perm_using_subcommand doctor" -l try-listen -d 'Only try to listen on a port, which bash cannot do by itself'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand doctor" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand read-only" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand check" -l mode -d 'The mode, instead of the configured one' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand check" -l workspace -d 'A further folder to work in' -r -F
complete -c pi-perm -n "__fish_pi_perm_using_subcommand check" -l json -d 'Print the verdict as JSON'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand check" -l batch -d 'Read a JSON request from each line of stdin, and answer each with a line'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand check" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand status" -l mode -d 'The mode, instead of the configured one' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand status" -l workspace -d 'A further folder to work in' -r -F
complete -c pi-perm -n "__fish_pi_perm_using_subcommand status" -l json -d 'Print it as JSON'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand status" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand mode" -l scope -d 'The config file to change' -r -f -a "global\t'Your own config, for every project'
project\t'The project\'s shared config, .pi/pi-perm.toml'
local\t'Your config for this project, .pi/pi-perm.local.toml'"
complete -c pi-perm -n "__fish_pi_perm_using_subcommand mode" -l json -d 'Print the current mode and the list as JSON'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand mode" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand zone" -l mode -d 'The mode to show or change, instead of the current one' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand zone" -l scope -d 'The config file to change' -r -f -a "global\t'Your own config, for every project'
project\t'The project\'s shared config, .pi/pi-perm.toml'
local\t'Your config for this project, .pi/pi-perm.local.toml'"
complete -c pi-perm -n "__fish_pi_perm_using_subcommand zone" -l json -d 'Print the zones and the profiles as JSON'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand zone" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and not __fish_seen_subcommand_from add remove help" -l json -d 'Print the result as JSON'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and not __fish_seen_subcommand_from add remove help" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and not __fish_seen_subcommand_from add remove help" -f -a "add" -d 'Add rules to a list'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and not __fish_seen_subcommand_from add remove help" -f -a "remove" -d 'Remove a rule from pi-perm\'s config files'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and not __fish_seen_subcommand_from add remove help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and __fish_seen_subcommand_from add" -l scope -d 'The config file to change' -r -f -a "global\t'Your own config, for every project'
project\t'The project\'s shared config, .pi/pi-perm.toml'
local\t'Your config for this project, .pi/pi-perm.local.toml'"
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and __fish_seen_subcommand_from add" -l json -d 'Print the result as JSON'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and __fish_seen_subcommand_from remove" -l scope -d 'The one config file to change, instead of each that holds the rule' -r -f -a "global\t'Your own config, for every project'
project\t'The project\'s shared config, .pi/pi-perm.toml'
local\t'Your config for this project, .pi/pi-perm.local.toml'"
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and __fish_seen_subcommand_from remove" -l json -d 'Print the result as JSON'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and __fish_seen_subcommand_from help" -f -a "add" -d 'Add rules to a list'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and __fish_seen_subcommand_from help" -f -a "remove" -d 'Remove a rule from pi-perm\'s config files'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand rules; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand trust" -l revoke -d 'Stop trusting them'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand trust" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand import" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand test" -l mode -d 'The mode, instead of the configured one' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand test" -l workspace -d 'A further folder to work in' -r -F
complete -c pi-perm -n "__fish_pi_perm_using_subcommand test" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grant" -l command -d 'Apply by itself, and only, when this exact script runs in this workspace' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grant" -l ttl -d 'When it expires, such as 90s or 2h [default: 10m, or 30d with --session]' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grant" -l session -d 'Work again and again in this Pi session, instead of once'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grant" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and not __fish_seen_subcommand_from list revoke clear help" -l session -d 'Only the grants of this Pi session' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and not __fish_seen_subcommand_from list revoke clear help" -l json -d 'Print one JSON object a line'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and not __fish_seen_subcommand_from list revoke clear help" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and not __fish_seen_subcommand_from list revoke clear help" -f -a "list" -d 'List the grants that can still be used (the default)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and not __fish_seen_subcommand_from list revoke clear help" -f -a "revoke" -d 'Take grants back'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and not __fish_seen_subcommand_from list revoke clear help" -f -a "clear" -d 'Take every grant back'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and not __fish_seen_subcommand_from list revoke clear help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from list" -l session -d 'Only the grants of this Pi session' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from list" -l json -d 'Print one JSON object a line'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from revoke" -l session -d 'Only the grants of this Pi session' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from revoke" -l json -d 'Print one JSON object a line'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from revoke" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from clear" -l session -d 'Only the grants of this Pi session' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from clear" -l json -d 'Print one JSON object a line'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from clear" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from help" -f -a "list" -d 'List the grants that can still be used (the default)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from help" -f -a "revoke" -d 'Take grants back'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from help" -f -a "clear" -d 'Take every grant back'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand grants; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand log" -l session -d 'Only this Pi session' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand log" -l verdict -d 'Only this outcome' -r -f -a "allow\t'It went ahead'
ask\t'It needed approval, and nobody answered'
deny\t'It was refused'"
complete -c pi-perm -n "__fish_pi_perm_using_subcommand log" -l by -d 'Only what this one decided' -r -f -a "rule\t'The mode or a rule'
grant\t'A grant made earlier'
judge\t'The judge'
user\t'The user, when asked'
guard\t'The sandbox\'s guard, while the command ran'"
complete -c pi-perm -n "__fish_pi_perm_using_subcommand log" -l since -d 'Only the last TIME, such as 30m or 2d' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand log" -l grep -d 'Only where the command, its folder or something it needed holds TEXT' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand log" -s n -l limit -d 'At most N rows [default: 50 in a table, all in JSON]' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand log" -l summary -d 'Count what needed approval most often'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand log" -l json -d 'Print one JSON object a line'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand log" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l since -d 'Put back this snapshot and every later one of its workspace' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l session -d 'Only the snapshots of this agent session' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l last -d 'Put back the newest change made in this workspace'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l all -d 'Put back every change made outside a workspace, newest first'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l list -d 'List the snapshots, newest first'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l force -d 'Also overwrite changes that were made later'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l spare -d 'Leave the files that were changed later as they are, and put back the rest'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l replaced -d 'List what earlier undos replaced, instead of what commands did'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l outside -d 'List only the changes made outside a workspace'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -l json -d 'List as one JSON object a line'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand undo" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand diff" -l since -d 'Show this snapshot and every later one of its workspace' -r
complete -c pi-perm -n "__fish_pi_perm_using_subcommand diff" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand install" -l force -d 'Install even if another extension seems to clash with this one'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand install" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand uninstall" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and not __fish_seen_subcommand_from bridge run file help" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and not __fish_seen_subcommand_from bridge run file help" -f -a "bridge" -d 'Answer the extension\'s JSON lines'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and not __fish_seen_subcommand_from bridge run file help" -f -a "run" -d 'Run a program in the sandbox of a tool call, as stdin orders'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and not __fish_seen_subcommand_from bridge run file help" -f -a "file" -d 'Do a file tool\'s I/O'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and not __fish_seen_subcommand_from bridge run file help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and __fish_seen_subcommand_from bridge" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and __fish_seen_subcommand_from file" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and __fish_seen_subcommand_from help" -f -a "bridge" -d 'Answer the extension\'s JSON lines'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and __fish_seen_subcommand_from help" -f -a "run" -d 'Run a program in the sandbox of a tool call, as stdin orders'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and __fish_seen_subcommand_from help" -f -a "file" -d 'Do a file tool\'s I/O'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand pi; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand completions" -s h -l help -d 'Print help'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "exec" -d 'Decide on a command, and run it in its sandbox'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "profile" -d 'Print the sandbox that exec would build, and run nothing'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "explain" -d 'Say which paths in a failed command\'s output the policy really denies'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "doctor" -d 'Try each promise on this host, and say what holds and how'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "read-only" -d 'Run a program in the read-only sandbox, to ask it for its registry'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "check" -d 'Decide about a command and explain why; run nothing'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "status" -d 'Show the mode, workspace, settings and config files in force here'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "mode" -d 'List the modes, or choose one'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "zone" -d 'List the zones\' profiles, or give a zone another in the current mode'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "rules" -d 'List the rules and where each comes from, or add or remove one'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "trust" -d 'Let this project\'s config files, as they are now, loosen the policy'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "import" -d 'Copy the settings of other permission extensions and Claude Code into pi-perm\'s config'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "test" -d 'Check a table of commands against the decisions that you expect'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "grant" -d 'Allow something ahead of time, and print the grant\'s file'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "grants" -d 'List or revoke grants'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "log" -d 'Show what was decided'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "undo" -d 'Put back what commands changed'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "diff" -d 'Show what a command changed, as a unified diff'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "install" -d 'Install the extension that makes pi-perm Pi\'s backend'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "uninstall" -d 'Remove that extension'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "pi" -d 'What the Pi extension calls'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "completions" -d 'Print a completion script for a shell'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and not __fish_seen_subcommand_from exec profile explain doctor read-only check status mode zone rules trust import test grant grants log undo diff install uninstall pi completions help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and __fish_seen_subcommand_from pi" -f -a "bridge" -d 'Answer the extension\'s JSON lines'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and __fish_seen_subcommand_from pi" -f -a "run" -d 'Run a program in the sandbox of a tool call, as stdin orders'
complete -c pi-perm -n "__fish_pi_perm_using_subcommand help; and __fish_seen_subcommand_from pi" -f -a "file" -d 'Do a file tool\'s I/O'
