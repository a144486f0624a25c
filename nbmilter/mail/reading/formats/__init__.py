"""File formats that hold the words of a message: invitations, PDF, S/MIME and TNEF."""
