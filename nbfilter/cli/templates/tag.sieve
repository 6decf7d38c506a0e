require ["vnd.dovecot.filter", "editheader"];

# If the filter did not run, any headers of its kind are the sender's.
if not filter "nbfilter-filter" {
    deleteheader "X-NBFilter-Class";
    deleteheader "X-NBFilter-Folder";
    deleteheader "X-NBFilter-List";
    deleteheader "X-NBFilter-Posteriors";
    deleteheader "X-NBFilter-Spam-Score";
}
