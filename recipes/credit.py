"""The public photos that the starters learn from, and who made them."""

FLEET = 'Roboflow user saodja, "fans-detect" v9, CC BY 4.0'
MASKS = "Zampokas et al., WTA dataset, ICUAS 2022, Apache-2.0"
ILIAD = "Juan Perrela, ILIAD project, CC BY 4.0"
NO_BLADE = "OpenDroneMap's caliterra set (Dennis Baldwin), and photos from Pexels, CC0"
