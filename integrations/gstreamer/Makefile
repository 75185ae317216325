# make -C integrations/gstreamer LIBRARY=/absolute/folder/of/the/export. The plugin is left in that folder.
FLAGS = $(shell PKG_CONFIG_PATH="$(LIBRARY):$$PKG_CONFIG_PATH" pkg-config --cflags --libs gstreamer-video-1.0 edge_enhance)

$(LIBRARY)/gstreamer/libgstedgeenhance.so: gstedgeenhance.c $(LIBRARY)/edge_enhance.h
	mkdir -p $(@D)
	$(CC) -O2 -Wall -shared -fPIC $(CFLAGS) $< -Wl,-rpath,'$$ORIGIN/..' $(FLAGS) -o $@
