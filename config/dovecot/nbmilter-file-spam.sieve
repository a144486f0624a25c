# At delivery: file what nbmilter has flagged into Junk. The user's own rules then do not run.
require ["environment", "fileinto", "mailbox", "special-use", "vnd.dovecot.environment"];

# POP3 shows only Inbox, so its users would never see good mail that was flagged by mistake.
if allof (header :is "X-Spam-Flag" "YES",
          not environment :is "vnd.dovecot.config.pop3" "yes") {
    fileinto :specialuse "\\Junk" :create "Junk";
}
