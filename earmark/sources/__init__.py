"""Search and download through yt-dlp."""
