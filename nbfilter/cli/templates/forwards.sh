echo '/^X-NBFilter-/ IGNORE' > "$(postconf -h config_directory)/nbfilter_forwards"
chmod 644 "$(postconf -h config_directory)/nbfilter_forwards"
yours=$(postconf -Ph smtp/unix/smtp_header_checks 2>/dev/null)
[ "$yours" = '$nbfilter_forwards' ] ||
    postconf -e "nbfilter_forwards = regexp:\$config_directory/nbfilter_forwards ${yours:-$(postconf -h smtp_header_checks)}"
postconf -P 'smtp/unix/smtp_header_checks = $nbfilter_forwards'
