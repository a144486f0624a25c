# /usr/share/doc/nbmilter/config/nbmilter.yaml explains every key.
# `sudo nbmilter setup` shows what this machine needs. After a change: systemctl reload nbmilter
smtp: null
milter:
  listen: "127.0.0.1:10027"
