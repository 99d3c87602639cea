"""What people look at: contact sheets, pages and progress bars."""
