# IMAPSieve: a message's flags have changed. Only a junk keyword that it has gained is reported.
require ["copy", "environment", "imap4flags", "imapsieve", "special-use", "variables",
         "vnd.dovecot.pipe"];

if not environment :contains "imap.changedflags" "junk" { stop; }

if environment :matches "imap.changedflags" "*" { set "changed" "${1}"; }
if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "mailbox" "${1}"; }

set "gained" "";
if allof (hasflag "changed" "$Junk", hasflag "$Junk") { addflag "gained" "$Junk"; }
if allof (hasflag "changed" "Junk", hasflag "Junk") { addflag "gained" "Junk"; }
if allof (hasflag "changed" "$NotJunk", hasflag "$NotJunk") { addflag "gained" "$NotJunk"; }
if allof (hasflag "changed" "NonJunk", hasflag "NonJunk") { addflag "gained" "NonJunk"; }
if allof (hasflag "changed" "NotJunk", hasflag "NotJunk") { addflag "gained" "NotJunk"; }

if not anyof (string "${gained}" "", specialuse_exists "${mailbox}" "\\Trash") {
    pipe :copy :try "nbmilter-push" ["marked", "${user}", "${mailbox}", "${gained}"];
}
