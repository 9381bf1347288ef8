"""BladeYOLO: a frozen ViT, three added modules and a YOLOv12 neck and head."""
